/* perf_event_open.h - the perf_event_open system call, which libc does not wrap. */
#ifndef KP_CAPTURE_SYS_PERF_EVENT_OPEN_H
#define KP_CAPTURE_SYS_PERF_EVENT_OPEN_H

#include <linux/perf_event.h>
#include <sys/types.h>

/* A disabled event that counts nothing, and is allowed wherever any event is allowed. */
struct perf_event_attr kp_perf_dummy(void);

/* pid is 0 for kprof itself and -1 for every task. Returns a descriptor, or -1 with errno set. */
int kp_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu);

/* Like kp_perf_open(), with a group leader's descriptor (or -1) and PERF_FLAG_* flags. */
int kp_perf_open_in(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
		    unsigned long flags);

/* Opens an event and closes it. Returns 0 or an errno value. */
int kp_perf_try(const struct perf_event_attr *attr, pid_t pid, int cpu);

#endif
