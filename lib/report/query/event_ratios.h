/* event_ratios.h - which events are worth dividing by which.
 *
 * Events are known by their names, so the answer is the same for a profile from any machine.
 */
#ifndef KP_REPORT_QUERY_EVENT_RATIOS_H
#define KP_REPORT_QUERY_EVENT_RATIOS_H

#include "profile/data/profile.h"

enum kp_ratio_kind {
	KP_RATIO_PER_CYCLE,        /* of instructions */
	KP_RATIO_PER_INSTRUCTIONS, /* of any other count, for a thousand instructions */
	KP_RATIO_PER_MILLISECOND,  /* of CPU time, where instructions were not sampled */
};

/* The value is factor * the weight of the event / that of the base. */
struct kp_ratio {
	enum kp_ratio_kind kind;
	size_t event, base;
	double factor;
};

/* False if the profile has nothing to divide this event by. */
bool kp_ratio_find(const struct kp_profile *profile, size_t event, struct kp_ratio *ratio);

#endif
