/* event_fds.h - one source of the perf sampler: the planned events, open on one CPU for every task,
 * or on every CPU for one thread. */
#ifndef KP_CAPTURE_PERF_EVENT_FDS_H
#define KP_CAPTURE_PERF_EVENT_FDS_H

#include "capture/ring/ring_set.h"

struct kp_event_fd {
	struct kp_ring_event event; /* its index is into the plan's attrs */
	uint64_t since, until; /* of a thread's tracker: its running time at start and at stop */
};

/* Set the members down to `ring`, and zero the rest. */
struct kp_event_fds {
	const struct kp_plan *plan;
	struct kp_ring_set *set;
	uint32_t number; /* becomes the `source` of its records */
	pid_t tid;       /* -1 for every task */
	size_t ring;     /* with tid -1: the index of the CPU's ring buffer */

	KP_VEC(struct kp_event_fd) fds; /* for each CPU, the events and then the tracker */
	uint64_t time_enabled;          /* of a CPU-wide tracker, at the last check */
	bool dead;
};

/* Opens the events. The trackers start at once, and sampling does too if `start` is set. On
 * failure, errnum is that of the system call. */
int kp_event_fds_open(struct kp_event_fds *source, bool start, struct kp_error *err);
void kp_event_fds_deinit(struct kp_event_fds *source);

void kp_event_fds_set_sampling(struct kp_event_fds *source, bool on);

/* Adds the counts so far to the readings in totals[], which has an entry for each event. */
void kp_event_fds_read(const struct kp_event_fds *source, struct kp_event_totals *totals);

/* True if the thread and all the tasks that inherited its events have exited, or if the CPU has
 * been offline since before the last call. Calls must be more than a tick apart. */
bool kp_event_fds_are_dead(struct kp_event_fds *source);

#endif
