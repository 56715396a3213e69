/* notes.h - what the reader must know before trusting a report, and the report's heading.
 *
 * A note is added only if it applies. Adding never fails visibly: check `failed` at the end.
 */
#ifndef KP_REPORT_NOTES_NOTES_H
#define KP_REPORT_NOTES_NOTES_H

#include "report/output/writer.h"
#include "report/query/share.h"

struct kp_note {
	char *text;         /* may quote the profiled system */
	const char *advice; /* for kp_writer_advise(), or NULL */
	bool urgent;        /* it goes before the tables */
};

#define KP_DEBUG_FILE_ADVICE                                                            \
	"For names, install the debug package of that file, or add --debug-file FILE, " \
	"where FILE is an unstripped copy."

struct kp_notes {
	KP_VEC(struct kp_note) list;
	bool failed; /* memory ran out while adding */
};

/* notes.c */
struct kp_notes kp_notes_of_view(const struct kp_view *view); /* every note that applies */
void kp_notes_deinit(struct kp_notes *notes);

/* Writes either the urgent notes or the others. Fails the writer if the notes have failed. */
void kp_write_notes(const struct kp_notes *notes, bool urgent, struct kp_writer *writer);

/* The arguments after `notes` are the advice, which is not copied, and the text in printf style.
 * An alert is an urgent note. */
#define kp_notes_add(notes, ...) kp_notes_push(notes, false, __VA_ARGS__)
#define kp_notes_alert(notes, ...) kp_notes_push(notes, true, __VA_ARGS__)
void kp_notes_push(struct kp_notes *notes, bool urgent, const char *advice, const char *format, ...)
	KP_PRINTF(4, 5);

/* The notes on how far the hits can be trusted. They include the next six topics. */
void kp_notes_on_sampling(struct kp_notes *notes, const struct kp_view *view);

/* Each of the following adds the notes on one topic. */
void kp_notes_on_warnings(struct kp_notes *notes, const struct kp_profile *profile);
void kp_notes_on_losses(struct kp_notes *notes, const struct kp_profile *profile);
void kp_notes_on_coverage(struct kp_notes *notes, const struct kp_profile *profile);
/* unsampled.c */
void kp_notes_on_unsampled(struct kp_notes *notes, const struct kp_view *view);
/* throttling.c */
void kp_notes_on_throttling(struct kp_notes *notes, const struct kp_view *view);
/* empty_results.c */
void kp_notes_on_empty_results(struct kp_notes *notes, const struct kp_view *view);
/* event_notes.c */
void kp_notes_on_counter(struct kp_notes *notes, const struct kp_profile *profile, size_t index);
void kp_notes_on_probes(struct kp_notes *notes, const struct kp_view *view);
/* irqs_off.c */
void kp_notes_on_interrupts(struct kp_notes *notes, const struct kp_view *view);
/* missing_symbols.c */
void kp_notes_on_names(struct kp_notes *notes, const struct kp_view *view);
/* runtime_notes.c */
void kp_notes_on_runtimes(struct kp_notes *notes, const struct kp_view *view);
/* missing_lines.c */
void kp_notes_on_lines(struct kp_notes *notes, const struct kp_view *view);
/* truncated_stacks.c */
void kp_notes_on_stacks(struct kp_notes *notes, const struct kp_view *view);

/* truncated_stacks.c: the hits whose stacks were truncated, in all and by cause. */
struct kp_truncated_shares {
	struct kp_share total, of[KP_TRUNCATION_COUNT];
};

struct kp_truncated_shares kp_count_truncations(const struct kp_view *view);

/* False if --stack-size was already as large as it can be. */
bool kp_can_copy_more_stack(const struct kp_profile *profile);

/* irqs_off.c: a blank and a sentence on the busiest sources, or "". */
const char *kp_describe_interrupt_sources(const struct kp_profile *profile);

/* irqs_off.c: how to sample code that has interrupts off, or NULL if there is no way. */
const char *kp_advise_cycles(const struct kp_profile *profile);

/* throttling.c: lists one cgroup with hits for each limit that throttled any, the longest first.
 * False if memory ran out. */
bool kp_list_throttled(const struct kp_view *view, kp_cgroup_list *list);
struct kp_cgroup kp_most_throttled(const struct kp_view *view); /* zeroed unless it is notable */
struct kp_number_text kp_format_limit(const struct kp_throttling *throttling); /* 0.5 CPUs */

/* runtime_notes.c: a test for a selection. */
bool kp_is_unnamed_jit(const struct kp_view *view, const struct kp_bin *bin, const void *unused);

/* heading.c: the title says where and how kprof ran, and the next line says what was sampled. */
void kp_write_title(const struct kp_profile *profile, struct kp_writer *writer);
void kp_write_sampled(const struct kp_view *view, struct kp_writer *writer);

/* The events and their rates, in words. The caller frees the text. NULL if memory ran out. */
char *kp_describe_events(const struct kp_profile *profile);

#endif
