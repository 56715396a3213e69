/* generic.h - perf's own names, which are the same on every machine: software events such as
 * page-faults, hardware events such as cycles, and cache events such as LLC-load-misses.
 */
#ifndef KP_CAPTURE_EVENTS_GENERIC_H
#define KP_CAPTURE_EVENTS_GENERIC_H

#include <linux/perf_event.h>

#include "capture/events/known_events.h"

/* Sets the type and the config. False if it is none of these names, in any case of letters. */
bool kp_generic_encode(const char *name, struct perf_event_attr *attr);

/* The reverse. False if the event has no such name. */
bool kp_generic_name(const struct perf_event_attr *attr, char *name, size_t size);

void kp_generic_list(struct kp_known_events *glossary);

#endif
