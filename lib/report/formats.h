/* formats.h - the table of output formats. A new format is one row in formats.c and its functions.
 *
 * A row format writes any struct kp_rows, so every subcommand accepts it. The other formats draw a
 * whole view. Code that must treat formats differently tests a capability, never a name.
 */
#ifndef KP_REPORT_FORMATS_H
#define KP_REPORT_FORMATS_H

#include "report/format_input.h"

enum kp_format_capability {
	KP_FORMAT_ROWS = 1 << 0,    /* it has `ops` */
	KP_FORMAT_HUMAN = 1 << 1,   /* it is for people at a terminal, and includes the notes */
	KP_FORMAT_SUMMARY = 1 << 2, /* it writes a summary with the rows */
	KP_FORMAT_VIEW = 1 << 3,    /* it has `draw` */
	KP_FORMAT_STACKS = 1 << 4,  /* it draws only stacks, and so implies -g */
	KP_FORMAT_DIFF = 1 << 5,    /* it can draw an old view with the new view */
	KP_FORMAT_CODE = 1 << 6,    /* it shows code and source lines even without --annotate */
	KP_FORMAT_PLOT = 1 << 7,    /* kprof stat can plot a series in it */
};

struct kp_format {
	const char *name;
	unsigned int capabilities;
	const struct kp_row_ops *ops;
	/* Fails if memory runs out, or if the two views have no event in common. */
	int (*draw)(const struct kp_format_input *input, struct kp_writer *writer,
		    struct kp_error *err);
};

/* The first is the default. A row with no name ends the table. */
extern const struct kp_format kp_formats[];

/* NULL if no format has the name. */
const struct kp_format *kp_format_find(const char *name);

/* True if the format has any of the capabilities. */
static inline bool kp_format_has(const struct kp_format *format, unsigned int capabilities)
{
	return format->capabilities & capabilities;
}

/* Sets the hint to `lead`, followed by the formats that have any of the capabilities. */
void kp_hint_formats(struct kp_error *err, const char *lead, unsigned int capabilities);

/* Writes a whole table, or one batch of a stream, in a row format. */
int kp_write_rows(const struct kp_format *format, const struct kp_rows *rows,
		  struct kp_writer *writer, struct kp_error *err);

#endif
