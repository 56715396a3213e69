/* interval_screen.h - one interval as a screenful, drawn over the one before. */
#ifndef KP_REPORT_COMMANDS_INTERVAL_SCREEN_H
#define KP_REPORT_COMMANDS_INTERVAL_SCREEN_H

#include "report/commands/report.h"

/* The page must be a terminal with `height` lines. `advice` ends its first line. */
int kp_draw_screen(const struct kp_report *report, const struct kp_view *view, size_t height,
		   const char *advice, struct kp_writer *page, struct kp_error *err);

#endif
