/* filter.h - narrow a finished profile to what a run with these options would have sampled.
 *
 * A profile does not record ancestry, so a pid selects that process without its descendants.
 */
#ifndef KP_PROFILE_TRANSFORM_FILTER_H
#define KP_PROFILE_TRANSFORM_FILTER_H

#include "profile/data/profile.h"
#include "space/model/target.h"

struct kp_filter {
	const struct kp_target *target;
	const struct kp_cpuset *cpus; /* empty for all */
	bool kernel_only, user_only;
	const kp_event_lists *events; /* names or globs; modifiers may be left out */
};

/* Removes the other hits, and whatever only they referred to. Fails if an event name matches no
 * event of the profile. */
int kp_filter_apply(const struct kp_filter *filter, struct kp_profile *profile,
		    struct kp_error *err);

#endif
