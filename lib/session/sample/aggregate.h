/* aggregate.h - the consumer that counts the target's samples in bins, for a profile. */
#ifndef KP_SESSION_SAMPLE_AGGREGATE_H
#define KP_SESSION_SAMPLE_AGGREGATE_H

#include "profile/data/profile.h"

struct kp_aggregator {
	struct kp_bins bins;
	uint64_t hits;
	struct kp_resolved_sample idle; /* the task and site for idle samples, if those are kept */
};

/* Each returns false if memory ran out. */
bool kp_aggregator_init(struct kp_aggregator *aggregator, size_t bin_memory);
/* Counts idle samples as [idle]. This is for a recording, which has no system statistics. */
bool kp_aggregator_keep_idle(struct kp_aggregator *aggregator, struct kp_catalog *catalog);
void kp_aggregator_deinit(struct kp_aggregator *aggregator); /* accepts a zeroed one */

struct kp_sample_consumer kp_aggregator_consumer(struct kp_aggregator *aggregator);

/* Moves the bins to the profile. */
int kp_aggregator_finish(struct kp_aggregator *aggregator, struct kp_profile *profile,
			 struct kp_error *err);

/* For a live run, adds bins for the idle time in the profile's system statistics. The kernel drops
 * many samples of an idle CPU, so samples cannot measure it. False if memory ran out. */
bool kp_aggregator_add_idle_time(struct kp_aggregator *aggregator, struct kp_profile *profile);

#endif
