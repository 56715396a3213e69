/* events.h - write the list of kprof events, in any row format. */
#ifndef KP_REPORT_COMMANDS_EVENTS_H
#define KP_REPORT_COMMANDS_EVENTS_H

#include "capture/usable_events.h"
#include "report/formats.h"

/* Fails only if memory runs out. */
int kp_write_event_list(const struct kp_usable_events *events, const struct kp_format *format,
			struct kp_writer *writer, struct kp_error *err);

#endif
