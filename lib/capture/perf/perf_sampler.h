/* perf_sampler.h - the sampler that opens perf events and drains their ring buffers. */
#ifndef KP_CAPTURE_PERF_PERF_SAMPLER_H
#define KP_CAPTURE_PERF_PERF_SAMPLER_H

#include "capture/sampler/sampler.h"

struct kp_sampler *kp_perf_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
					  struct kp_error *err);

#endif
