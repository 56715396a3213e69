/* pid_filter.h - build the tracepoint filters that select the wakeups of a set of threads.
 *
 * A filter cannot be changed once it is set, and a new thread may be woken before kprof sees its
 * FORK record. So a filter can also accept the tids that the kernel will allocate next.
 */
#ifndef KP_CAPTURE_SCHED_PID_FILTER_H
#define KP_CAPTURE_SCHED_PID_FILTER_H

#include "capture/sys/procfs.h"

enum {
	/* Two filters must fit in a page of text, and each range is tested at every wakeup. */
	KP_MAX_FILTER_RANGES = 40,
	KP_FUTURE_TIDS = 16384,
};

/* The state of the kernel's pid allocator. Zeroed, it makes a filter accept no future tids. */
struct kp_pid_counter {
	pid_t last;
	pid_t limit; /* pid_max, at which the allocator wraps around */
};

struct kp_pid_counter kp_pid_counter_read(void);

/* Returns a filter on `field`, for the caller to free; NULL if memory ran out. If the tids form too
 * many ranges, the closest ranges are joined, so the filter accepts some other threads too. */
char *kp_pid_filter(const char *field, const kp_pids *tids, struct kp_pid_counter future);

#endif
