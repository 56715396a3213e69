/* rows.h - write the waits of a run: as a report for people, as rows, or as a flame graph. */
#ifndef KP_REPORT_WAKEUPS_ROWS_H
#define KP_REPORT_WAKEUPS_ROWS_H

#include "profile/data/waits.h"
#include "report/formats.h"

struct kp_wakeups {
	const struct kp_waits *waits;
	struct kp_view view; /* of their profile; of its options, only `top` applies */
	const struct kp_notes *notes;
};

/* Fails only if memory runs out; a failure to write shows in the stream. */
int kp_wakeups_write(const struct kp_wakeups *wakeups, const struct kp_format *format,
		     struct kp_writer *page, struct kp_error *err);

/* What the files of this folder share. */

void kp_notes_on_waits(struct kp_notes *notes, const struct kp_waits *waits,
		       const struct kp_profile *profile);
void kp_write_wakeups_heading(const void *wakeups, struct kp_writer *page);
void kp_write_wakeups_text(const struct kp_wakeups *wakeups, struct kp_writer *page);
struct json_object *kp_summarise_wakeups(const void *wakeups);

/* One end of a wait. The tid is empty if that is no thread, or one that has no number here. */
struct kp_wait_end {
	const char *name;
	struct kp_cell tid;
};

struct kp_wait_end kp_sleeper_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair);
struct kp_wait_end kp_waker_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair);

/* A bin that stands for a frame of a long wait, for the functions in view.h. */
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
