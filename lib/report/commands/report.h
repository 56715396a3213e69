/* report.h - write a profile: the full report for people, or one table in any format. */
#ifndef KP_REPORT_COMMANDS_REPORT_H
#define KP_REPORT_COMMANDS_REPORT_H

#include "report/formats.h"
#include "report/query/group_by.h"

struct kp_report {
	const struct kp_format *format;
	struct kp_grouping grouping; /* empty: the full report, or for scripts, by function */
	struct kp_view_options view;
};

/* True if it is the full report, which holds its own notes. */
bool kp_report_is_full(const struct kp_report *report);

/* Fails if its options cannot go together. */
int kp_report_check(const struct kp_report *report, struct kp_error *err);

/* A probe's hits have their callers even without. */
bool kp_report_needs_stacks(const struct kp_report *report, bool only_probes);

/* What naming must gather for it. This refers to the report. */
struct kp_symbolize_extras kp_report_extras(const struct kp_report *report);

/* Reshapes a finished profile as the options ask. It cannot be saved or merged afterwards. */
int kp_report_prepare(const struct kp_report *report, struct kp_profile *profile,
		      struct kp_error *err);

/* The one table of a report that is not the full one, uncut. */
int kp_report_groups(const struct kp_report *report, const struct kp_view *view,
		     struct kp_groups *table, struct kp_error *err);

/* Fails only if memory runs out; a failure to write shows in the stream. */
int kp_report_write(const struct kp_report *report, const struct kp_view *view,
		    struct kp_writer *page, struct kp_error *err);

/* Writes kp_report_groups() in the report's row format. */
int kp_report_write_table(const struct kp_report *report, const struct kp_view *view,
			  struct kp_writer *page, struct kp_error *err);

#endif
