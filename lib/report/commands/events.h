/* events.h - write the result of a survey of events, in any format. */
#ifndef KP_REPORT_COMMANDS_EVENTS_H
#define KP_REPORT_COMMANDS_EVENTS_H

#include "capture/events/usable_events.h"
#include "report/output/format.h"

/* Fails only if memory runs out; a failure to write shows in the stream. */
int kp_write_findings(const struct kp_survey *survey, const struct kp_format *format,
		      struct kp_page *page, struct kp_error *err);

#endif
