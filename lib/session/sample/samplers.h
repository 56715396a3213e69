/* samplers.h - choose the sampler: perf events where they are allowed, and otherwise ptrace. */
#ifndef KP_SESSION_SAMPLE_SAMPLERS_H
#define KP_SESSION_SAMPLE_SAMPLERS_H

#include "session/common/request.h"

/* Fails if the request is beyond the ptrace sampler on any machine. `has_target` is false for the
 * whole system. */
int kp_choice_check_ptrace(const struct kp_sampling *sampling, bool has_target,
			   struct kp_error *err);

/* Settles the request's sampler, and the rate if that depends on it. Fails, with the cause and the
 * remedies, if none that is wanted will work. */
int kp_choose_sampler(struct kp_request *request, struct kp_error *err);

/* What the chosen sampler can see. */
int kp_choice_access(const struct kp_sampling *sampling, struct kp_access *access,
		     struct kp_error *err);

#endif
