/* perf_sampler.h - the sampler that opens perf events and drains their ring buffers.
 *
 * Where the kernel allows, it samples every task on every CPU, and the caller picks out the target:
 * per-task events miss short processes, and need a descriptor for each thread on each CPU.
 */
#ifndef KP_CAPTURE_PERF_PERF_SAMPLER_H
#define KP_CAPTURE_PERF_PERF_SAMPLER_H

#include "capture/sampler/sampler.h"

struct kp_sampler *kp_perf_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
					  struct kp_error *err);

#endif
