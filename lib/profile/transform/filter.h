/* filter.h - narrow a finished profile to what a run with these options would have sampled.
 *
 * A profile does not know who started whom, so a pid stands for that process alone.
 */
#ifndef KP_PROFILE_TRANSFORM_FILTER_H
#define KP_PROFILE_TRANSFORM_FILTER_H

#include "profile/data/profile.h"
#include "space/model/target.h"

struct kp_filter {
	const struct kp_target *target;
	const struct kp_cpuset *cpus; /* empty for all */
	bool kernel_only, user_only;
	const kp_event_lists *events; /* of names or globs, which may leave modifiers out */
};

/* What only the hits that are left out referred to goes with them. Fails if the profile has no
 * event that a name matches. */
int kp_filter_apply(const struct kp_filter *filter, struct kp_profile *profile,
		    struct kp_error *err);

#endif
