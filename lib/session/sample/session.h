/* session.h - one live sampling run, from opening the events to a symbolized profile. */
#ifndef KP_SESSION_SAMPLE_SESSION_H
#define KP_SESSION_SAMPLE_SESSION_H

#include "session/common/run_loop.h"
#include "symbolize/symbolize.h"

struct kp_session;

/* Opens the events and attaches to the target, so that failures come before the command runs. Both
 * arguments must outlive the session, and the profile must be newly initialised. */
struct kp_session *kp_session_open(const struct kp_request *request, struct kp_profile *profile,
				   struct kp_error *err);
void kp_session_close(struct kp_session *session); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_session, kp_session_close)

/* For -I: takes the profile of each interval but the last, which is left in place at the end. */
struct kp_interval_hooks {
	uint64_t interval;
	uint64_t early_tick; /* from the start, if that is well within the first interval; or 0 */
	/* Called at each tick. Returns 1 to end the interval, 0 to extend it by a tick, or -1. */
	int (*is_ready)(void *context, struct kp_error *err);
	/* Must be brief, since sampling continues. It may symbolize only in a forked child. */
	int (*take)(void *context, struct kp_error *err);
	void *context;
};

/* Divides the run into intervals. Call it before kp_session_run(). */
void kp_session_repeat(struct kp_session *session, struct kp_interval_hooks intervals);

/* From the start of sampling to the end of the profile's interval, on the clock of records. */
struct kp_range kp_session_span(const struct kp_session *session);

/* Releases the command, waits out the delay, and samples until the run ends. */
int kp_session_run(struct kp_session *session, const struct kp_run_hooks *hooks,
		   enum kp_ending *ending, struct kp_error *err);

/* Call it after the run. */
int kp_session_symbolize(struct kp_session *session, const struct kp_symbolize_options *options,
			 struct kp_error *err);

#endif
