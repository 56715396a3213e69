/* pid_filter.h - the expressions by which the kernel picks the wakeups of some threads.
 *
 * A filter cannot be changed once it is set, and a new thread may be woken before kprof has heard
 * of it. So a filter can also let through the numbers that the kernel will give out next.
 */
#ifndef KP_CAPTURE_SCHED_PID_FILTER_H
#define KP_CAPTURE_SCHED_PID_FILTER_H

#include "capture/sys/procfs.h"

enum {
	/* Two filters must fit a page of text, and each range is tested at every wakeup. */
	KP_MAX_FILTER_RANGES = 40,
	KP_FUTURE_TIDS = 16384,
};

/* Where the kernel is in giving out numbers. Zeroed, it stands for no unborn threads. */
struct kp_pid_counter {
	pid_t last;
	pid_t limit; /* at which it starts again from the bottom */
};

struct kp_pid_counter kp_pid_counter_read(void);

/* Returns a test of a field, for the caller to free; NULL if memory ran out. If the threads
 * make too many ranges, those that are closest are joined, and it lets others through too. */
char *kp_pid_filter(const char *field, const kp_pids *tids, struct kp_pid_counter unborn);

#endif
