/* events.h - write the result of a survey of events, in any format. */
#ifndef KP_REPORT_COMMANDS_EVENTS_H
#define KP_REPORT_COMMANDS_EVENTS_H

#include "capture/events/usable_events.h"
#include "report/formats.h"

/* Fails only if memory runs out; a failure to write shows in the stream. */
int kp_write_event_list(const struct kp_usable_events *survey, const struct kp_format *format,
			struct kp_writer *page, struct kp_error *err);

#endif
