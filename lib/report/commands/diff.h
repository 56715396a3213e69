/* diff.h - write a comparison, as a report for people, as rows, or as a flame graph. */
#ifndef KP_REPORT_COMMANDS_DIFF_H
#define KP_REPORT_COMMANDS_DIFF_H

#include "report/commands/report.h"
#include "report/query/comparison.h"

/* Applies --top and --min-hits to the comparison, and writes it. Fails only if memory runs out. */
int kp_write_diff(const struct kp_report *report, struct kp_comparison *comparison,
		  struct kp_writer *writer, struct kp_error *err);

/* The notes on both profiles. Each note says which profile it is about. */
struct kp_notes kp_notes_of_diff(const struct kp_comparison *comparison);

/* The major cells of a row, for a message. The caller frees the text. NULL if memory ran out. */
char *kp_describe_change(const struct kp_comparison *comparison, const struct kp_change *change);

#endif
