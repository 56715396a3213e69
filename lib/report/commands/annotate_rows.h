/* annotate_rows.h - --annotate in a row format: one row for each instruction. */
#ifndef KP_REPORT_COMMANDS_ANNOTATE_ROWS_H
#define KP_REPORT_COMMANDS_ANNOTATE_ROWS_H

#include "report/formats.h"

/* Writes the zoomed functions that have hits, the hottest first, each in address order. */
int kp_write_instructions(const struct kp_format *format, const struct kp_view *view,
			  struct kp_writer *writer, struct kp_error *err);

#endif
