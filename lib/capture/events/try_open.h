/* try_open.h - ask the kernel whether an event can be sampled here, and find out why not.
 *
 * A refusal is one errno value for many causes, so the cause is found by asking again for less.
 * The lesser event is only ever tried: what the user named is sampled, or nothing is.
 */
#ifndef KP_CAPTURE_EVENTS_TRY_OPEN_H
#define KP_CAPTURE_EVENTS_TRY_OPEN_H

#include "capture/events/event.h"
#include "capture/sys/perf_access.h"

/* Opens and closes the event, with the settings in `attr`, on each kind of core that should have
 * it. Returns 0 or an errno value. */
int kp_event_try(const struct kp_event *event, const struct perf_event_attr *attr,
		 const struct kp_access *access);

/* Describes why that, or perf_event_open itself, gave errnum. */
int kp_event_explain(const struct kp_event *event, const struct perf_event_attr *attr,
		     const struct kp_access *access, int errnum, struct kp_error *err);

/* Why no hardware event at all can be sampled, as a clause; NULL if some may be. */
const char *kp_why_no_counters(void);

#endif
