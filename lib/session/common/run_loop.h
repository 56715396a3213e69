/* run_loop.h - watch for whatever ends a live run before its time is up.
 *
 * The caller sleeps on `polled`, together with descriptors of its own, and then asks whether the
 * run is over.
 */
#ifndef KP_SESSION_COMMON_RUN_LOOP_H
#define KP_SESSION_COMMON_RUN_LOOP_H

#include <poll.h>

#include "session/common/request.h"

enum kp_ending {
	KP_ENDING_TIME_UP,
	KP_ENDING_TARGET_ENDED, /* the command, or else all of the pids */
	KP_ENDING_STOPPED,
	KP_ENDING_READER_GONE,
};

struct kp_progress {
	bool sampling; /* false during the delay */
	uint64_t elapsed;
	uint64_t planned; /* 0 if there is no set end */
	uint64_t hits;
};

/* How the caller takes part in a run. */
struct kp_run_hooks {
	int stop_fd;   /* the run stops when this is readable */
	int output_fd; /* and when this is a pipe that nobody reads */
	void (*progress)(void *context, const struct kp_progress *progress); /* may be NULL */
	void *context;
};

struct kp_stop_conditions {
	struct kp_command *command;
	kp_pids awaited; /* the run ends with the last of these; 0 stands for one that has ended */
	KP_VEC(struct pollfd) polled;
};

bool kp_stop_conditions_init(struct kp_stop_conditions *vigil,
			     const struct kp_request *request);   /* false: no memory */
void kp_stop_conditions_deinit(struct kp_stop_conditions *vigil); /* accepts a zeroed vigil */

/* Adds the observer's two descriptors to those that are watched. */
void kp_stop_conditions_heed(struct kp_stop_conditions *vigil, const struct kp_run_hooks *observer);

/* Sets one more, which ends the sleep when it is readable, but not the run. Accepts -1. */
void kp_stop_conditions_wake_for(struct kp_stop_conditions *vigil, int fd);

/* Lets the command run, if there is one. */
int kp_stop_conditions_release(struct kp_stop_conditions *vigil, struct kp_error *err);

/* Judges by the last poll. Sets *ending only if the run is over. */
bool kp_stop_conditions_is_over(struct kp_stop_conditions *vigil, enum kp_ending *ending);

#endif
