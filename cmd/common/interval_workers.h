/* interval_workers.h - copies of kprof that each finish one duty, while kprof itself goes on.
 *
 * Naming an interval's hits can take longer than the rings can wait, and a reader can stall for any
 * time. A deputy has the whole state as it was when it was forked, and may spoil it. Deputies work
 * side by side, but write one after another.
 */
#ifndef KP_CMD_COMMON_INTERVAL_WORKERS_H
#define KP_CMD_COMMON_INTERVAL_WORKERS_H

#include "base/process/child.h"

enum {
	KP_MAX_INTERVAL_WORKERS = 4
};

struct kp_interval_job {
	int (*prepare)(void *context, struct kp_error *err);
	/* Called once the earlier deputies have ended. */
	int (*write)(void *context, struct kp_error *err);
	void *context;
};

/* Zeroed, there are none. */
struct kp_interval_workers {
	struct kp_child
		list[KP_MAX_INTERVAL_WORKERS]; /* the oldest first; a channel carries a failure */
	size_t count;
};

/* There must be room for one more. */
int kp_interval_workers_start(struct kp_interval_workers *deputies, struct kp_interval_job duty,
			      struct kp_error *err);

/* Lets go of those that have ended; of all, if it is to `wait`. Fails as the first of them did. */
int kp_interval_workers_collect(struct kp_interval_workers *deputies, bool wait,
				struct kp_error *err);

/* Ends any that are left. */
void kp_interval_workers_deinit(struct kp_interval_workers *deputies);

#endif
