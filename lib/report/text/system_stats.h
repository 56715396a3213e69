/* system_stats.h - the part of a report that is about the whole machine. */
#ifndef KP_REPORT_TEXT_SYSTEM_STATS_H
#define KP_REPORT_TEXT_SYSTEM_STATS_H

#include "profile/data/profile.h"
#include "report/output/json.h"
#include "report/output/writer.h"

/* The table of CPUs, and that of the other counters. */
void kp_write_system_stats(const struct kp_profile *profile, struct kp_writer *page);

/* The total of the first, in a line. */
void kp_write_cpu_summary(const struct kp_profile *profile, struct kp_writer *page);

/* Adds the same figures to a JSON summary. */
void kp_summarise_system_stats(const struct kp_profile *profile, struct kp_json *summary);

#endif
