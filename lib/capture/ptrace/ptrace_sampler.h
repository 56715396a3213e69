/* ptrace_sampler.h - the sampler that stops running threads with ptrace. See kprof-ptrace(7). */
#ifndef KP_CAPTURE_PTRACE_PTRACE_SAMPLER_H
#define KP_CAPTURE_PTRACE_PTRACE_SAMPLER_H

#include "capture/sampler/sampler.h"

int kp_ptrace_sampler_access(struct kp_access *access, struct kp_error *err);
struct kp_sampler *kp_ptrace_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
					    struct kp_error *err);

#endif
