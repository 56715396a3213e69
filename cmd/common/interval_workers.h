/* interval_workers.h - forked copies of kprof that each report one interval during a run.
 *
 * Symbolizing an interval can take longer than the ring buffers can wait, and the reader of the
 * output can stall indefinitely. A worker has a copy of all the state as of its fork, and may
 * modify it. Each worker starts its job when the earlier workers have exited.
 */
#ifndef KP_CMD_COMMON_INTERVAL_WORKERS_H
#define KP_CMD_COMMON_INTERVAL_WORKERS_H

#include "base/process/child.h"

enum {
	KP_MAX_INTERVAL_WORKERS = 4
};

struct kp_interval_job {
	int (*run)(void *context, struct kp_error *err);
	void *context;
};

/* It starts zeroed. The oldest worker is first. A failed worker sends its error on its channel. */
struct kp_interval_workers {
	struct kp_child list[KP_MAX_INTERVAL_WORKERS];
	size_t count;
};

/* `count` must be below KP_MAX_INTERVAL_WORKERS. */
int kp_interval_workers_start(struct kp_interval_workers *workers, struct kp_interval_job job,
			      struct kp_error *err);

/* Reaps the workers that have exited, or with `wait` all workers. Stops at the first that failed,
 * and returns its error. */
int kp_interval_workers_collect(struct kp_interval_workers *workers, bool wait,
				struct kp_error *err);

/* Kills the workers that are left. */
void kp_interval_workers_deinit(struct kp_interval_workers *workers);

#endif
