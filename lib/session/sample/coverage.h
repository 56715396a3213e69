/* coverage.h - compute what a live run missed: lost, throttled, multiplexed and unsampled. */
#ifndef KP_SESSION_SAMPLE_COVERAGE_H
#define KP_SESSION_SAMPLE_COVERAGE_H

#include "session/common/attach.h"
#include "session/common/request.h"
#include "session/sample/late_ticks.h"

/* The consumer that adds up the CPU time that samples account for, in the target or not. */
struct kp_sampled_time {
	uint32_t event;           /* the profile's first CPU-time event, or KP_NONE */
	uint64_t in_target;       /* the weight of that event's samples in the target */
	struct kp_idmap *per_cpu; /* the weight of all its samples, in each kp_cpu_state */
	uint64_t maybe_in_target[KP_MAX_EVENTS]; /* samples whose ancestry was in lost records */
};

/* False if memory ran out. */
bool kp_sampled_time_init(struct kp_sampled_time *sampled, const struct kp_profile *profile);
void kp_sampled_time_deinit(struct kp_sampled_time *sampled); /* accepts a zeroed one */
struct kp_sample_consumer kp_sampled_time_consumer(struct kp_sampled_time *sampled);

struct kp_coverage_inputs {
	const struct kp_request *request;
	const struct kp_plan *plan;
	const struct kp_totals *totals;
	struct kp_attacher *attacher;
	struct kp_sampled_time *sampled;
	struct kp_late_ticks *late_ticks;
	bool whole_run; /* false for one interval of several */
};

/* Fills in the profile's coverage and the losses of its events, and settles the late ticks in its
 * bins. If the whole system was sampled, it also corrects the CPU statistics from the samples. */
int kp_compute_coverage(const struct kp_coverage_inputs *inputs, struct kp_profile *profile,
			struct kp_error *err);

/* With more hardware events than counters, the kernel multiplexes them. This scales the weights in
 * the profile's bins up to estimates for the whole run, and leaves hits as counted. Call it once.
 */
void kp_scale_multiplexed(struct kp_profile *profile, const struct kp_totals *totals);

#endif
