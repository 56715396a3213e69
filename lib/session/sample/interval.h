/* interval.h - the span of time that one profile covers: the whole run, or with -I one interval.
 *
 * The kernel's counters only grow, so an interval keeps their values at its start.
 */
#ifndef KP_SESSION_SAMPLE_INTERVAL_H
#define KP_SESSION_SAMPLE_INTERVAL_H

#include "capture/sampler/sampler.h"
#include "profile/data/profile.h"

/* A zeroed interval has not begun. */
struct kp_interval {
	uint64_t start;   /* on the clock of kp_now() and of records */
	uint64_t started; /* the same moment on CLOCK_REALTIME */
	struct kp_system_stats stats;
	struct kp_totals totals;
};

/* The functions that return bool give false if memory ran out. */

bool kp_interval_begin(struct kp_interval *interval, const struct kp_cpuset *cpus);
void kp_interval_deinit(struct kp_interval *interval);

/* Stores the times and system statistics in the profile, and begins the next interval at once. */
bool kp_interval_end(struct kp_interval *interval, const struct kp_cpuset *cpus,
		     struct kp_profile *profile);

/* Turns a sampler's totals into their change since the last call. */
void kp_interval_deduct(struct kp_interval *interval, struct kp_totals *totals);

#endif
