/* known_events.h - a list of event names, working or not. kp_event_list_known() fills it. */
#ifndef KP_CAPTURE_EVENTS_KNOWN_EVENTS_H
#define KP_CAPTURE_EVENTS_KNOWN_EVENTS_H

#include "base/containers/intern.h"
#include "base/containers/vec.h"

struct kp_known_event {
	const char *name;        /* as kp_event_parse() takes it */
	const char *description; /* NULL for an alias of an event that is already listed */
};

struct kp_known_events {
	KP_VEC(struct kp_known_event) list; /* generic, probes, sysfs, libpfm4, then tracepoints */
	size_t first_tracepoint;
	struct kp_strings *strings;
	bool failed; /* memory ran out while adding */
};

void kp_known_events_deinit(struct kp_known_events *known);

/* Returns the name of which `typed` is most likely a misspelling, or NULL if no name is close. */
const char *kp_known_events_nearest(const struct kp_known_events *known, const char *typed);

/* Appends an entry, with copies of both strings. Sets `failed` if memory runs out. */
void kp_known_events_add(struct kp_known_events *known, const char *description,
			 const char *name_format, ...) KP_PRINTF(3, 4);

/* Sorts the entries from `first` onwards by name. */
void kp_known_events_sort_from(struct kp_known_events *known, size_t first);

#endif
