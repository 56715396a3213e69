/* try_open.h - ask the kernel whether an event can be opened, and find out why not.
 *
 * The kernel gives one errno value for many causes, so the cause is found by retrying with fewer
 * demands. The reduced event is only a diagnosis: kprof samples what the user named, or nothing.
 */
#ifndef KP_CAPTURE_EVENTS_TRY_OPEN_H
#define KP_CAPTURE_EVENTS_TRY_OPEN_H

#include "capture/events/event.h"
#include "capture/sys/perf_access.h"

/* Opens and closes the event, with the settings in `attr`, on each kind of core that should have
 * it. Returns 0 or an errno value. Sets exclude_guest in *attr if the PMU works only with that. */
int kp_event_try(const struct kp_event *event, struct perf_event_attr *attr,
		 const struct kp_access *access);

/* Describes why kp_event_try() or perf_event_open() gave errnum. Returns -1. */
int kp_event_explain(const struct kp_event *event, const struct perf_event_attr *attr,
		     const struct kp_access *access, int errnum, struct kp_error *err);

/* Returns a clause that says why there are no hardware events at all; NULL if there may be some. */
const char *kp_why_no_counters(void);

#endif
