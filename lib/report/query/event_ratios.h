/* event_ratios.h - choose the ratio to show for an event, such as instructions per cycle.
 *
 * Events are recognised by name, so the choice is the same for a profile from any machine.
 */
#ifndef KP_REPORT_QUERY_EVENT_RATIOS_H
#define KP_REPORT_QUERY_EVENT_RATIOS_H

#include "profile/data/event_scope.h"

enum kp_ratio_kind {
	KP_RATIO_PER_CYCLE,        /* instructions per cycle */
	KP_RATIO_PER_INSTRUCTIONS, /* any other count, per thousand instructions */
	KP_RATIO_PER_MILLISECOND,  /* the count per ms of CPU time, without instructions */
};

/* The ratio is factor * the weight of `event` / the summed weights of `bases`. There are several
 * bases only if each is for one kind of core, and `event` is for all. */
struct kp_ratio {
	enum kp_ratio_kind kind;
	size_t event;
	kp_event_set bases;
	double factor;
};

/* True for the cycles of a core, by any of their names. */
bool kp_counts_cycles(const struct kp_profile_event *event);

/* False if the profile has nothing to divide this event by. */
bool kp_ratio_find(const struct kp_profile *profile, size_t event, struct kp_ratio *ratio);

#endif
