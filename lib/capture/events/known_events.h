/* known_events.h - the name of every event that is known on this machine, whether it works or not.
 */
#ifndef KP_CAPTURE_EVENTS_KNOWN_EVENTS_H
#define KP_CAPTURE_EVENTS_KNOWN_EVENTS_H

#include "base/containers/intern.h"
#include "base/containers/vec.h"

struct kp_known_event {
	const char *name;        /* as kp_event_parse() takes it */
	const char *description; /* NULL for a second name of an event that is listed already */
};

struct kp_known_events {
	KP_VEC(struct kp_known_event)
	list; /* perf's names, the kernel's, the vendor's, tracepoints */
	size_t first_tracepoint;
	struct kp_strings *strings;
	bool failed; /* memory ran out while adding */
};

void kp_known_events_deinit(struct kp_known_events *glossary);

/* The name that `typed` is most likely a slip for, or NULL if none is close. */
const char *kp_known_events_nearest(const struct kp_known_events *glossary, const char *typed);

/* For the files that contribute names. Both strings are copied. */
void kp_known_events_add(struct kp_known_events *glossary, const char *description,
			 const char *name_format, ...) KP_PRINTF(3, 4);

/* Puts the entries from `first` on in the order of their names. */
void kp_known_events_sort_from(struct kp_known_events *glossary, size_t first);

#endif
