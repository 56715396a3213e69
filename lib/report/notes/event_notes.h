/* event_notes.h - what a report says about its events themselves, and about one beside another. */
#ifndef KP_REPORT_NOTES_EVENT_NOTES_H
#define KP_REPORT_NOTES_EVENT_NOTES_H

#include "report/notes/notes.h"
#include "report/output/writer.h"

/* The events and their rates, in words, for the caller to free; NULL if memory ran out. */
char *kp_describe_events(const struct kp_profile *profile);

/* Says so if the event took turns on a counter, or only some of the CPUs have it. */
void kp_notes_on_counter(struct kp_notes *notes, const struct kp_profile *profile, size_t index);

/* Each function's share of every event, and the ratios between them. Nothing, for one event. */
void kp_write_multi_event(const struct kp_view *view, struct kp_writer *page);

#endif
