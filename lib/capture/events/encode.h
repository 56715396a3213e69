/* encode.h - find which event a name stands for, once its modifiers are off.
 *
 * The sources are asked in turn: perf's generic names, raw codes, tracepoints, libpfm4, and the
 * events that the kernel names in sysfs.
 */
#ifndef KP_CAPTURE_EVENTS_ENCODE_H
#define KP_CAPTURE_EVENTS_ENCODE_H

#include "capture/events/event.h"
#include "capture/events/known_events.h"

/* `name` is an event or a PMU. `terms` is what stood between slashes after it, or NULL; it is cut
 * up. A name that is good on some other machine succeeds, with an obstacle. */
int kp_event_encode(struct kp_event *event, const char *devices, const char *name, char *terms,
		    struct kp_error *err);

/* Lists the names that the same sources know. Call kp_known_events_deinit() even after a failure.
 */
int kp_event_list_known(struct kp_known_events *known, const char *devices, struct kp_error *err);

#endif
