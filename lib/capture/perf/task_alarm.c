#include "capture/perf/task_alarm.h"

#include <sys/mman.h>

#include "base/file.h"
#include "capture/sys/perf_event_open.h"

/* The records are never read. A full ring buffer wakes nobody, which limits the cost to the tasks.
 */
static size_t mapped_size(void)
{
	return 2 * (size_t)getpagesize();
}

static bool add_ring(struct kp_task_alarm *alarm, uint32_t cpu)
{
	struct perf_event_attr attr = kp_perf_dummy();
	attr.disabled = 0;
	attr.comm = attr.task = attr.mmap = attr.watermark = 1;
	attr.wakeup_watermark = 1;
	KP_AUTO_CLOSE int fd = kp_keep_fd_if_plentiful(kp_perf_open(&attr, -1, (int)cpu));
	if (fd < 0 || !kp_vec_reserve(&alarm->rings, 1))
		return false;
	void *page = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return page != MAP_FAILED &&
	       kp_vec_push(&alarm->rings, (struct kp_ring){ kp_take_fd(&fd), cpu, .page = page });
}

bool kp_task_alarm_arm(struct kp_task_alarm *alarm, const struct kp_cpuset *cpus,
		       kp_pollfds *polled)
{
	if (!alarm->rings.count) {
		KP_EACH_CPU(cpu, cpus)
			alarm->has_failed = alarm->has_failed || !add_ring(alarm, cpu);
	}
	if (alarm->has_failed) {
		kp_task_alarm_deinit(alarm);
		return false;
	}
	KP_EACH(ring, &alarm->rings) {
		uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
		if (!kp_vec_push(polled, (struct pollfd){ ring->fd, POLLIN, 0 }))
			return false;
	}
	return true;
}

void kp_task_alarm_deinit(struct kp_task_alarm *alarm)
{
	KP_EACH(ring, &alarm->rings) {
		munmap(ring->page, mapped_size());
		close(ring->fd);
	}
	kp_vec_deinit(&alarm->rings);
}
