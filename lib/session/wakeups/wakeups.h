/* wakeups.h - one live run that counts waits, from opening the events to naming the stacks. */
#ifndef KP_SESSION_WAKEUPS_WAKEUPS_H
#define KP_SESSION_WAKEUPS_WAKEUPS_H

#include "profile/data/waits.h"
#include "session/common/run_loop.h"
#include "symbolize/symbolize.h"

struct kp_watch;

/* Fails unless each thread exists, and is in the target. If there is no target, their processes
 * become it. */
int kp_target_take_threads(struct kp_target *target, const kp_pids *tids, struct kp_error *err);

/* These are as for a session: see session/sample/session.h. Of the request's sampling, only the
 * size of a stack applies. */
struct kp_watch *kp_watch_open(const struct kp_request *request, struct kp_waits *waits,
			       struct kp_profile *profile, struct kp_error *err);
void kp_watch_close(struct kp_watch *watch); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_watch, kp_watch_close)

int kp_watch_run(struct kp_watch *watch, const struct kp_observer *observer, enum kp_ending *ending,
		 struct kp_error *err);
int kp_watch_name(struct kp_watch *watch, const struct kp_naming *naming, struct kp_error *err);

#endif
