/* notes.h - what the reader must know before trusting a report. A note appears only if it applies.
 */
#ifndef KP_REPORT_NOTES_NOTES_H
#define KP_REPORT_NOTES_NOTES_H

#include "report/query/view.h"

struct kp_note {
	char *text;         /* may quote the profiled system */
	const char *advice; /* for kp_writer_advise(), or NULL */
	bool urgent;        /* it goes before the tables */
};

struct kp_notes {
	KP_VEC(struct kp_note) list;
	bool failed; /* memory ran out while adding */
};

int kp_notes_init(struct kp_notes *notes, const struct kp_view *view, struct kp_error *err);

/* The same, with only those on how far the hits can be trusted. */
int kp_notes_on_sampling(struct kp_notes *notes, const struct kp_view *view, struct kp_error *err);
void kp_notes_deinit(struct kp_notes *notes);

/* For the files that contribute notes. Takes its flags and advice from `note`. */
void kp_notes_add(struct kp_notes *notes, struct kp_note note, const char *format, ...)
	KP_PRINTF(3, 4);
void kp_note_assumed_kernel(struct kp_notes *notes);
void kp_notes_on_unsampled(struct kp_notes *notes, const struct kp_view *view);
void kp_notes_on_warnings(struct kp_notes *notes, const struct kp_profile *profile);
void kp_notes_on_losses(struct kp_notes *notes, const struct kp_profile *profile);
void kp_notes_on_coverage(struct kp_notes *notes, const struct kp_coverage *coverage);
void kp_notes_on_interrupts(struct kp_notes *notes, const struct kp_view *view);
void kp_notes_on_names(struct kp_notes *notes, const struct kp_view *view);
void kp_notes_on_lines(struct kp_notes *notes, const struct kp_view *view);
void kp_notes_on_probes(struct kp_notes *notes, const struct kp_view *view);
void kp_notes_on_stacks(struct kp_notes *notes, const struct kp_view *view);

/* The hits whose stacks were cut. */
struct kp_truncation_counts {
	uint64_t total, of[KP_TRUNCATION_COUNT];
};

struct kp_truncation_counts kp_count_truncations(const struct kp_view *view);

#endif
