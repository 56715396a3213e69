/* encode.h - translate an event's name, without its modifiers, into a perf_event_attr.
 *
 * The sources of names are tried in this order: perf's generic names, tracepoints, raw codes,
 * libpfm4, and the events that PMUs list in sysfs.
 */
#ifndef KP_CAPTURE_EVENTS_ENCODE_H
#define KP_CAPTURE_EVENTS_ENCODE_H

#include "capture/events/event.h"
#include "capture/events/known_events.h"
#include "capture/events/pmu.h"

/* What is kept from one name to the next. Set only `devices` and `quick`. */
struct kp_event_parser {
	const char *devices; /* the directory of the PMUs */
	bool quick;          /* do not search all known names to explain a name that fails */
	bool has_pmus;
	kp_pmu_set pmus;
};

void kp_event_parser_deinit(struct kp_event_parser *parser);

/* Like kp_event_parse(), for a caller that has many names. This is in parse.c. */
int kp_event_parse_with(struct kp_event *event, struct kp_event_parser *parser, const char *name,
			struct kp_error *err);

/* `name` is an event or a PMU. `terms` is the text between the slashes after it, or NULL, and is
 * modified. A name that is valid only on other hardware succeeds, and sets event->unsupported. */
int kp_event_encode(struct kp_event *event, struct kp_event_parser *parser, const char *name,
		    char *terms, struct kp_error *err);

/* Lists the names from all sources. Call kp_known_events_deinit() even after a failure. */
int kp_event_list_known(struct kp_known_events *known, const char *devices, struct kp_error *err);

#endif
