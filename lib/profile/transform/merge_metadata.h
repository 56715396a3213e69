/* merge_metadata.h - merge what describes whole runs: events, coverage and system statistics. */
#ifndef KP_PROFILE_TRANSFORM_MERGE_METADATA_H
#define KP_PROFILE_TRANSFORM_MERGE_METADATA_H

#include "profile/data/profile.h"

/* Adds a profile to the sum. Events are merged by name, and events[i] gets the index in the sum of
 * the profile's event i. */
int kp_merge_metadata(struct kp_profile *sum, const struct kp_profile *profile, uint8_t *events,
		      struct kp_error *err);

/* Sets sum->run to what the parts share, with their total duration. False if memory ran out. */
bool kp_merge_metadata_finish(struct kp_profile *sum);

#endif
