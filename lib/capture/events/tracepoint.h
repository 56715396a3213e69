/* tracepoint.h - the kernel's tracepoints, by their names in tracefs: "sched:sched_switch".
 *
 * If tracefs is not mounted, kprof makes a mount that is attached nowhere and ends with its last
 * descriptor, so the machine is left as it was. That needs Linux 5.2 and CAP_SYS_ADMIN.
 */
#ifndef KP_CAPTURE_EVENTS_TRACEPOINT_H
#define KP_CAPTURE_EVENTS_TRACEPOINT_H

#include <linux/perf_event.h>

#include "capture/events/known_events.h"

/* Opens the events/ directory of tracefs. Returns a descriptor, or -1 with the cause and remedy. */
int kp_tracepoint_directory(struct kp_error *err);

/* Sets the type and the config. False if there is no such tracepoint or tracefs is unreadable. */
bool kp_tracepoint_encode(const char *name, struct perf_event_attr *attr);

/* Adds every tracepoint, or nothing if tracefs cannot be read. */
void kp_tracepoint_list(struct kp_known_events *known);

#endif
