/* report.h - write a profile: the full text report, one table of rows, or a drawing of the view. */
#ifndef KP_REPORT_COMMANDS_REPORT_H
#define KP_REPORT_COMMANDS_REPORT_H

#include "report/formats.h"
#include "report/query/group_by.h"

struct kp_report {
	const struct kp_format *format;
	struct kp_grouping grouping; /* if empty: the full report, or else by function */
	struct kp_view_options view;
	bool is_only_use; /* nothing else is done with the profile; see kp_report_set_use() */
};

/* True for the full text report, which includes its notes. */
bool kp_report_is_full(const struct kp_report *report);

/* Fails if the options conflict. */
int kp_report_check(const struct kp_report *report, struct kp_error *err);

/* The hits of a probe have their callers even without stacks. */
bool kp_report_needs_stacks(const struct kp_report *report, bool only_probes);

/* Lets symbolizing skip what the report does not show. Call it once the options are complete.
 * `is_only_use` is false if the profile is also merged. */
void kp_report_set_use(struct kp_report *report, bool is_only_use);

/* What symbolizing must collect for the report. The result borrows the report. */
struct kp_symbolize_extras kp_report_extras(const struct kp_report *report);

/* Applies --inline to a finished profile, which cannot be saved or merged afterwards. */
int kp_report_prepare(const struct kp_report *report, struct kp_profile *profile,
		      struct kp_error *err);

/* The groups of a report that is a single table, before --top and --min-hits. */
int kp_report_groups(const struct kp_report *report, const struct kp_view *view,
		     struct kp_groups *groups, struct kp_error *err);

/* Fails only if memory runs out. */
int kp_report_write(const struct kp_report *report, const struct kp_view *view,
		    struct kp_writer *writer, struct kp_error *err);

/* Writes kp_report_groups() in the report's row format. */
int kp_report_write_table(const struct kp_report *report, const struct kp_view *view,
			  struct kp_writer *writer, struct kp_error *err);

#endif
