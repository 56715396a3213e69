/* event_scope.h - compare where the events of a profile counted: modes, kinds of core and runs.
 *
 * An event's cores are known from its CPUs. A recording may not list those, nor does a profile that
 * an older release imported; then the PMU in the event's name stands for the cores.
 */
#ifndef KP_PROFILE_DATA_EVENT_SCOPE_H
#define KP_PROFILE_DATA_EVENT_SCOPE_H

#include "profile/data/profile.h"

/* Bit N stands for event N. */
typedef uint32_t kp_event_set;
_Static_assert(KP_MAX_EVENTS <= 32, "a kp_event_set has a bit for each event");

static inline bool kp_event_set_has(kp_event_set set, size_t event)
{
	return set >> event & 1;
}

/* False if the event was, or may have been, limited to some kinds of core. */
bool kp_is_on_all_cores(const struct kp_profile *profile, size_t event);

/* True for cpu_core/cycles/ and cpu_atom/cycles/. */
bool kp_is_same_on_other_cores(const struct kp_profile *profile, size_t a, size_t b);

/* How many CPUs had the event, or the same event for another kind of core; 0 if unknown. */
uint64_t kp_cpus_covered(const struct kp_profile *profile, size_t event);

/* Returns a candidate that has the event's scope, or else one for each kind of core if together
 * they have it, or else 0. */
kp_event_set kp_match_scope(const struct kp_profile *profile, size_t event,
			    kp_event_set candidates);

#endif
