/* run_loop.h - the loop that drives every live session: sampling, stat and wakeups.
 *
 * The loop starts the command, waits out the delay, sleeps in ppoll(), reports progress, and
 * decides when the run ends. A session supplies the rest in a struct kp_run_ops.
 */
#ifndef KP_SESSION_COMMON_RUN_LOOP_H
#define KP_SESSION_COMMON_RUN_LOOP_H

#include "capture/sampler/sampler.h"
#include "session/common/request.h"

enum kp_ending {
	KP_ENDING_TIME_UP,
	KP_ENDING_TARGET_ENDED, /* the command has exited, or else all of the pids have */
	KP_ENDING_STOPPED,
	KP_ENDING_READER_GONE,
};

struct kp_progress {
	bool sampling; /* false during the delay */
	uint64_t elapsed;
	uint64_t planned; /* 0 if the run has no set duration */
	uint64_t hits;
};

/* How cmd/ stops a run and shows its progress. */
struct kp_run_hooks {
	int stop_fd;   /* the run stops when this becomes readable */
	int output_fd; /* the run stops if this is a pipe that has lost its reader */
	void (*progress)(void *context, const struct kp_progress *progress); /* may be NULL */
	void *context;
};

struct kp_run_loop {
	const struct kp_request *request;
	kp_pids awaited; /* the run ends when all have exited; an exited one is set to 0 */
	kp_pollfds polled;
	uint64_t start, end;         /* of the current phase: the delay, and then the measurement */
	struct kp_progress progress; /* the session sets `hits` */
	uint64_t next_maintenance;   /* the session may bring this forward */
};

/* The loop calls prepare_wait() and service() during the delay too. */
struct kp_run_ops {
	uint64_t maintenance_interval;
	/* Starts measuring, and sets *time to when it did. Not called if the run ends first. */
	int (*start)(void *session, uint64_t *time, struct kp_error *err);
	/* Appends the descriptors to poll, and sets the latest time at which to wake. False if
	 * memory ran out. */
	bool (*prepare_wait)(void *session, kp_pollfds *polled, uint64_t *deadline);
	/* Called after each wakeup. `maintain` is true once in each maintenance interval. */
	int (*service)(void *session, bool maintain, struct kp_error *err);
	bool (*target_has_ended)(void *session); /* an extra way to end the run; may be NULL */
	int (*finish)(void *session, struct kp_error *err);
};

/* Call this before attaching to the target, which may use up all descriptors. */
int kp_run_loop_init(struct kp_run_loop *loop, const struct kp_request *request,
		     struct kp_error *err);
void kp_run_loop_deinit(struct kp_run_loop *loop); /* accepts a zeroed loop */

int kp_run_loop_run(struct kp_run_loop *loop, const struct kp_run_ops *ops, void *session,
		    const struct kp_run_hooks *hooks, enum kp_ending *ending, struct kp_error *err);

#endif
