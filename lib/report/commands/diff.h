/* diff.h - write a comparison: a report for people, one table in any format, or a drawing. */
#ifndef KP_REPORT_COMMANDS_DIFF_H
#define KP_REPORT_COMMANDS_DIFF_H

#include "report/commands/report.h"
#include "report/query/comparison.h"

/* Cuts the comparison. Fails only if memory runs out; a failure to write shows in the stream. */
int kp_write_diff(const struct kp_report *report, struct kp_comparison *comparison,
		  struct kp_writer *page, struct kp_error *err);

/* The notes on both profiles, each saying which it is about. */
struct kp_notes kp_notes_of_diff(const struct kp_comparison *comparison);

/* The main cells of a row, for a message. The caller frees it; NULL if memory ran out. */
char *kp_describe_change(const struct kp_comparison *comparison, const struct kp_change *change);

#endif
