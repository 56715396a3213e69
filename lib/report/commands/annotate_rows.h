/* annotate_rows.h - annotations for scripts: a table with a row for each instruction. */
#ifndef KP_REPORT_COMMANDS_ANNOTATE_ROWS_H
#define KP_REPORT_COMMANDS_ANNOTATE_ROWS_H

#include "report/formats.h"

/* Has the zoomed functions that have hits, the hottest first, and each in the order of its code. */
int kp_write_instructions(const struct kp_format *format, const struct kp_view *view,
			  struct kp_writer *page, struct kp_error *err);

#endif
