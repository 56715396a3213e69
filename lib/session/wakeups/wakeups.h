/* wakeups.h - one live run of kprof wakeups, from opening the tracepoints to symbolized waits. */
#ifndef KP_SESSION_WAKEUPS_WAKEUPS_H
#define KP_SESSION_WAKEUPS_WAKEUPS_H

#include "profile/data/waits.h"
#include "session/common/run_loop.h"
#include "symbolize/symbolize.h"

struct kp_wakeups_session;

/* Fails unless each thread exists. If the target is the whole system, the threads' processes become
 * the target. */
int kp_wakeups_target_threads(struct kp_target *target, const kp_pids *tids, struct kp_error *err);

/* These work like the functions in session/sample/session.h. Of request->sampling, only the stack
 * size applies. */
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
