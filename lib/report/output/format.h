/* format.h - the formats of a report. A new format is one row and one function.
 *
 * Most formats write a sheet, whatever it holds. The others draw a whole view, and so are only for
 * the subcommands that have one.
 */
#ifndef KP_REPORT_OUTPUT_FORMAT_H
#define KP_REPORT_OUTPUT_FORMAT_H

#include "base/error.h"
#include "report/notes/notes.h"
#include "report/output/rows.h"
#include "report/output/writer.h"
#include "report/query/keys.h"

/* The words around a drawing of something other than samples. */
struct kp_heading {
	void (*write_heading)(const void *source, struct kp_writer *page);
	const void *source;
	const struct kp_notes *notes;
};

struct kp_format_input {
	const struct kp_view *view;
	const struct kp_view *old;          /* what to compare it with, or NULL */
	const struct kp_grouping *grouping; /* the keys of --by, or NULL: see calltree.h */
	const struct kp_heading *prose;     /* NULL for those of the view */
};

/* A format has either `write` or `draw`. They fail only if memory runs out, or two views have no
 * event in common; a failure to write shows in the stream. */
struct kp_format {
	const char *name;
	int (*write)(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err);
	int (*draw)(const struct kp_format_input *drawing, struct kp_writer *page,
		    struct kp_error *err);
	bool for_people;   /* at a terminal */
	bool needs_stacks; /* it turns them on */
	bool annotates;    /* it shows code and source lines, whatever else is asked */
	bool compares;     /* it can draw an old view with the new */
};

/* The first is the default; a row with no name ends them. */
extern const struct kp_format kp_formats[];

/* NULL if there is none of that name. */
const struct kp_format *kp_format_find(const char *name);

int kp_write_columns(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err);
int kp_write_tsv(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err);
int kp_write_csv(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err);
int kp_write_json(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err);
int kp_write_jsonl(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err);

int kp_draw_folded(const struct kp_format_input *drawing, struct kp_writer *page,
		   struct kp_error *err);
int kp_draw_svg(const struct kp_format_input *drawing, struct kp_writer *page,
		struct kp_error *err);
int kp_draw_html(const struct kp_format_input *drawing, struct kp_writer *page,
		 struct kp_error *err);

#endif
