/* encode.h - translate an event's name, without its modifiers, into a perf_event_attr.
 *
 * The sources of names are tried in this order: perf's generic names, tracepoints, raw codes,
 * libpfm4, and the events that PMUs list in sysfs.
 */
#ifndef KP_CAPTURE_EVENTS_ENCODE_H
#define KP_CAPTURE_EVENTS_ENCODE_H

#include "capture/events/event.h"
#include "capture/events/known_events.h"

/* `name` is an event or a PMU. `terms` is the text between the slashes after it, or NULL, and is
 * modified. A name that is valid only on other hardware succeeds, and sets event->unsupported. */
int kp_event_encode(struct kp_event *event, const char *devices, const char *name, char *terms,
		    struct kp_error *err);

/* Lists the names from all sources. Call kp_known_events_deinit() even after a failure. */
int kp_event_list_known(struct kp_known_events *known, const char *devices, struct kp_error *err);

#endif
