/* interval.h - the part of a run that one profile is of: all of it, unless the report repeats.
 *
 * The kernel's counters only ever grow, so what they stood at when the interval began is kept.
 */
#ifndef KP_SESSION_SAMPLE_INTERVAL_H
#define KP_SESSION_SAMPLE_INTERVAL_H

#include "capture/sampler/sampler.h"
#include "profile/data/profile.h"

/* Zeroed, it has not begun. */
struct kp_interval {
	uint64_t start; /* on the clock of records, and then on CLOCK_REALTIME */
	uint64_t started;
	struct kp_system_stats stats;
	struct kp_totals totals;
};

/* The functions that return bool give false if memory ran out. */

bool kp_interval_begin(struct kp_interval *interval, const struct kp_cpuset *cpus);
void kp_interval_deinit(struct kp_interval *interval);

/* Enters its times and the machine's load in the profile, and begins the next at the same instant.
 */
bool kp_interval_end(struct kp_interval *interval, const struct kp_cpuset *cpus,
		     struct kp_profile *profile);

/* Turns a sampler's totals into their growth since the last call. */
void kp_interval_deduct(struct kp_interval *interval, struct kp_totals *totals);

#endif
