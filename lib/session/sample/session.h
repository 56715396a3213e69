/* session.h - one live run, from opening the events to a named profile. */
#ifndef KP_SESSION_SAMPLE_SESSION_H
#define KP_SESSION_SAMPLE_SESSION_H

#include "session/common/run_loop.h"
#include "symbolize/symbolize.h"

struct kp_session;

/* Makes everything ready, and fails now if it is going to. Both arguments must outlive the
 * session, and the profile must be newly initialised. */
struct kp_session *kp_session_open(const struct kp_request *request, struct kp_profile *profile,
				   struct kp_error *err);
void kp_session_close(struct kp_session *session); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_session, kp_session_close)

/* Takes the profile of each interval but the last, which is there after the run as usual. */
struct kp_interval_hooks {
	uint64_t interval;
	/* Asked at each tick. On 0 the interval goes on until the next; -1 is a failure. */
	int (*is_ready)(void *context, struct kp_error *err);
	/* Sampling goes on meanwhile, so it must be brief. It may name the profile only in a copy
	 * of the process. */
	int (*take)(void *context, struct kp_error *err);
	void *context;
};

/* Has the run cut into intervals. Call it before the run. */
void kp_session_repeat(struct kp_session *session, struct kp_interval_hooks intervals);

/* From the start of sampling to the end of the profile's interval, on the clock of records. */
struct kp_range kp_session_span(const struct kp_session *session);

/* Releases the command, waits out the delay, and samples until the run ends. */
int kp_session_run(struct kp_session *session, const struct kp_run_hooks *hooks,
		   enum kp_ending *ending, struct kp_error *err);

/* After the run, finds the function of every bin. */
int kp_session_symbolize(struct kp_session *session, const struct kp_symbolize_options *options,
			 struct kp_error *err);

#endif
