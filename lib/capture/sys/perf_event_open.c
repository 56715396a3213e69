#include "capture/sys/perf_event_open.h"

#include <sys/syscall.h>
#include <time.h>

#include "base/cleanup.h"

struct perf_event_attr kp_perf_dummy(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int kp_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return kp_perf_open_in(attr, pid, cpu, -1, 0);
}

int kp_perf_open_in(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
		    unsigned long flags)
{
	struct perf_event_attr copy = *attr; /* the kernel writes to it if the size is wrong */
	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, leader,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

int kp_perf_try(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	KP_AUTO_CLOSE int fd = kp_perf_open(attr, pid, cpu);
	return fd < 0 ? errno : 0;
}
