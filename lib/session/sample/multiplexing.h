/* multiplexing.h - make up for the time that an event spent waiting for a counter.
 *
 * With more hardware events than counters, the kernel lets them take turns. Weights are then
 * raised to estimates for the whole run. Hits stay as they were counted.
 */
#ifndef KP_SESSION_SAMPLE_MULTIPLEXING_H
#define KP_SESSION_SAMPLE_MULTIPLEXING_H

#include "capture/sampler/sampler.h"
#include "profile/data/profile.h"

/* Call it once, when the profile has its bins. */
void kp_scale_multiplexed(struct kp_profile *profile, const struct kp_totals *totals);

#endif
