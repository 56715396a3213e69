/* generic.h - perf's generic event names, which are the same on all hardware: software events such
 * as page-faults, hardware events such as cycles, and cache events such as LLC-load-misses. */
#ifndef KP_CAPTURE_EVENTS_GENERIC_H
#define KP_CAPTURE_EVENTS_GENERIC_H

#include <linux/perf_event.h>

#include "capture/events/known_events.h"

/* Sets the type and the config. False if the name is not generic. Case is ignored. */
bool kp_generic_encode(const char *name, struct perf_event_attr *attr);

/* Finds the name for a type and a config. False if the event has no generic name. */
bool kp_generic_name(const struct perf_event_attr *attr, char *name, size_t size);

void kp_generic_list(struct kp_known_events *known);

#endif
