/* progress.h - a line on the terminal that shows kprof's progress, and is erased afterwards. */
#ifndef KP_CMD_TERMINAL_PROGRESS_H
#define KP_CMD_TERMINAL_PROGRESS_H

#include "session/sample/session.h"

struct kp_progress_line {
	bool enabled;
	const char *activity; /* replaces "Sampling", for a run that has no hits */
	int drawn;            /* the width of what is on the screen */
};

/* It is enabled only if `wanted`, and stderr is a terminal. */
struct kp_progress_line kp_progress_line_make(bool wanted);
void kp_progress_line_erase(struct kp_progress_line *line);

/* For struct kp_run_hooks, with a line as its context. */
void kp_show_progress(void *line, const struct kp_progress *progress);

/* For struct kp_lookup_progress, with a line as its context. */
void kp_show_lookup(void *line, const char *name, uint64_t bytes);

#endif
