/* usable_events.h - which of the known events this user can sample on this machine, found by trial.
 */
#ifndef KP_CAPTURE_USABLE_EVENTS_H
#define KP_CAPTURE_USABLE_EVENTS_H

#include "capture/events/known_events.h"

struct kp_event_status {
	const char *name, *description;
	bool available;
};

struct kp_usable_events {
	KP_VEC(struct kp_event_status) findings;
	size_t available, unavailable;   /* among those that match, kept or not */
	bool lacks_counters;             /* a hardware event is among the unavailable */
	struct kp_known_events glossary; /* holds the strings */
};

/* `pattern` is a part of a name or a glob, in any case of letters; NULL matches every name. Events
 * that do not work are kept only with `all`. Without that, it fails if nothing can be sampled.
 * Whatever the outcome, the survey must be released. */
int kp_usable_events_init(struct kp_usable_events *survey, const char *pattern, bool all,
			  struct kp_error *err);
void kp_usable_events_deinit(struct kp_usable_events *survey);

#endif
