/* usable_events.h - find which known events this user can sample, by opening each event. */
#ifndef KP_CAPTURE_USABLE_EVENTS_H
#define KP_CAPTURE_USABLE_EVENTS_H

#include "capture/events/known_events.h"

struct kp_event_status {
	const char *name, *description;
	bool available;
};

struct kp_usable_events {
	KP_VEC(struct kp_event_status) events;
	size_t available, unavailable; /* of the events that match, listed or not */
	bool lacks_counters;           /* a hardware event is among the unavailable */
	struct kp_known_events known;  /* holds the strings */
};

/* `pattern` is a substring or a glob, in any case; NULL matches every name. With `all`, events that
 * do not work are listed too; without it, the call fails if this user can sample nothing. Call
 * kp_usable_events_deinit() even after a failure. */
int kp_usable_events_init(struct kp_usable_events *usable, const char *pattern, bool all,
			  struct kp_error *err);
void kp_usable_events_deinit(struct kp_usable_events *usable);

#endif
