/* format_input.h - what a format that draws a whole view is given. See formats.h. */
#ifndef KP_REPORT_FORMAT_INPUT_H
#define KP_REPORT_FORMAT_INPUT_H

#include "report/notes/notes.h"
#include "report/query/keys.h"

struct kp_format_input {
	const struct kp_view *view;
	const struct kp_view *old;          /* the view to compare with, or NULL */
	const struct kp_grouping *grouping; /* the keys of --by, or NULL: see calltree.h */

	/* For a view of waits, these replace the heading and the notes of a sampled profile. */
	void (*write_heading)(const void *source, struct kp_writer *writer);
	const void *source;
	const struct kp_notes *notes;
};

#endif
