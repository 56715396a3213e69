/* system_stats.h - the section on the whole machine, from the kernel's own counters. */
#ifndef KP_REPORT_TEXT_SYSTEM_STATS_H
#define KP_REPORT_TEXT_SYSTEM_STATS_H

#include "profile/data/profile.h"
#include "report/output/writer.h"

/* Writes the table of CPUs, and the table of the other counters. If the target is only a part of
 * the machine, each table becomes one line. */
void kp_write_system_stats(const struct kp_profile *profile, struct kp_writer *writer);

/* Writes the total of all CPUs in one line. */
void kp_write_cpu_summary(const struct kp_profile *profile, struct kp_writer *writer);

/* Each statistic has a title in the text report, and a member in the JSON summary. */
extern const struct kp_cpu_state_name {
	const char *title, *member;
} kp_cpu_state_names[KP_CPU_STATE_COUNT];

extern const struct kp_counter_name {
	enum kp_system_counter index;
	bool bytes;
	const char *title, *member;
} kp_counter_names[KP_STAT_COUNT];

static inline double kp_cpu_state_percent(const struct kp_cpu_stats *cpu, int state)
{
	return kp_percent(cpu->time[state], kp_cpu_stats_elapsed(cpu));
}

#endif
