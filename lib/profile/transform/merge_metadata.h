/* merge_metadata.h - the part of merging that concerns whole runs: their events, coverage and load.
 */
#ifndef KP_PROFILE_TRANSFORM_MERGE_METADATA_H
#define KP_PROFILE_TRANSFORM_MERGE_METADATA_H

#include "profile/data/profile.h"

/* Events with one name become one; `events` gets the index in the sum of each of the profile's. */
int kp_merge_metadata(struct kp_profile *sum, const struct kp_profile *profile, uint8_t *events,
		      struct kp_error *err);

/* Describes the sum as one run, which has what its parts have in common and lasts as long as they
 * do together. False if memory ran out. */
bool kp_merge_metadata_finish(struct kp_profile *sum);

#endif
