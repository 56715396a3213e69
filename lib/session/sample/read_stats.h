/* read_stats.h - read the system statistics from /proc. */
#ifndef KP_SESSION_SAMPLE_READ_STATS_H
#define KP_SESSION_SAMPLE_READ_STATS_H

#include "profile/data/system_stats.h"

/* Reads the totals since boot into zeroed `stats`, for `cpus`, or for all CPUs if the set is empty.
 * False if memory ran out. */
bool kp_read_stats(struct kp_system_stats *stats, const struct kp_cpuset *cpus);

/* Adds the text of /proc/interrupts, for the CPUs that `stats` has. Overwrites the text, which may
 * be NULL. False if memory ran out. */
bool kp_system_stats_parse_interrupts(struct kp_system_stats *stats, char *text);

#endif
