/* wakeups.h - one live run that counts waits, from opening the events to naming the stacks. */
#ifndef KP_SESSION_WAKEUPS_WAKEUPS_H
#define KP_SESSION_WAKEUPS_WAKEUPS_H

#include "profile/data/waits.h"
#include "session/common/run_loop.h"
#include "symbolize/symbolize.h"

struct kp_wakeups_session;

/* Fails unless each thread exists, and is in the target. If there is no target, their processes
 * become it. */
int kp_target_take_threads(struct kp_target *target, const kp_pids *tids, struct kp_error *err);

/* These are as for a session: see session/sample/session.h. Of the request's sampling, only the
 * size of a stack applies. */
struct kp_wakeups_session *kp_wakeups_session_open(const struct kp_request *request,
						   struct kp_waits *waits,
						   struct kp_profile *profile,
						   struct kp_error *err);
void kp_wakeups_session_close(struct kp_wakeups_session *session); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_wakeups_session, kp_wakeups_session_close)

int kp_wakeups_session_run(struct kp_wakeups_session *session, const struct kp_run_hooks *hooks,
			   enum kp_ending *ending, struct kp_error *err);
int kp_wakeups_session_symbolize(struct kp_wakeups_session *session,
				 const struct kp_symbolize_options *options, struct kp_error *err);

#endif
