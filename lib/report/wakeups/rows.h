/* rows.h - write the result of kprof wakeups: as a text report, as rows, or as a flame graph. */
#ifndef KP_REPORT_WAKEUPS_ROWS_H
#define KP_REPORT_WAKEUPS_ROWS_H

#include "profile/data/waits.h"
#include "report/formats.h"

struct kp_wakeups {
	const struct kp_waits *waits;
	struct kp_view view; /* of the waits' profile; of its options, only `top` applies */
	const struct kp_notes *notes;
};

/* Fails only if memory runs out. */
int kp_wakeups_write(const struct kp_wakeups *wakeups, const struct kp_format *format,
		     struct kp_writer *writer, struct kp_error *err);

/* These are in notes.c, text.c and summary_json.c. `source` is a struct kp_wakeups. */

void kp_notes_on_waits(struct kp_notes *notes, const struct kp_waits *waits,
		       const struct kp_profile *profile);
void kp_write_wakeups_heading(const void *source, struct kp_writer *writer);
void kp_write_wakeups_text(const struct kp_wakeups *wakeups, struct kp_writer *writer);
struct json_object *kp_summarise_wakeups(const void *source);

/* The sleeper or the waker. The tid is empty if it is not a thread, or its tid is not known. */
struct kp_wait_end {
	const char *name;
	struct kp_cell tid;
};

struct kp_wait_end kp_sleeper_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair);
struct kp_wait_end kp_waker_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair);

/* Makes a bin of a frame of a long wait, so that the functions of view.h can name it. */
static inline struct kp_bin kp_wait_frame(const struct kp_wakeups *wakeups,
					  const struct kp_site *site)
{
	return (struct kp_bin){ .key.site = (uint32_t)(site - wakeups->view.profile->sites.items) };
}

/* Milliseconds, to the microsecond. */
static inline struct kp_cell kp_wait_cell(uint64_t time)
{
	return kp_decimal_cell((time + KP_MICROSECOND / 2) / KP_MICROSECOND, 3);
}

#endif
