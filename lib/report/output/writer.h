/* writer.h - an output stream with its width and colour, and the formatting of text for people.
 *
 * Paragraphs are escaped and wrapped, so any bytes may be passed. Running out of memory sets
 * `failed`, which the caller checks once at the end. A failure to write shows in ferror(out).
 */
#ifndef KP_REPORT_OUTPUT_WRITER_H
#define KP_REPORT_OUTPUT_WRITER_H

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "report/output/rows.h"

enum {
	KP_DEFAULT_WIDTH = 80
};

struct kp_writer {
	FILE *out;
	size_t width;
	bool colour;
	bool failed;
};

static inline int kp_writer_check(const struct kp_writer *writer, struct kp_error *err)
{
	return writer->failed ? kp_no_memory(err) : 0;
}

/* As asprintf(). The caller frees the text. If memory runs out, returns NULL and sets `failed`. */
char *kp_writer_format(struct kp_writer *writer, const char *format, ...) KP_PRINTF(2, 3);
char *kp_writer_vformat(struct kp_writer *writer, const char *format, va_list arguments)
	KP_PRINTF(2, 0);

enum kp_style {
	KP_STYLE_PLAIN,
	KP_STYLE_STRONG,
	KP_STYLE_FAINT,
	KP_STYLE_WARNING,
	KP_STYLE_BAR,
};

#define KP_STYLE_RESET "\033[0m"

/* The escape sequence that starts a style. NULL if the style is plain, or colour is off. */
const char *kp_writer_style(const struct kp_writer *writer, enum kp_style style);

/* Writes some blanks, and then `length` bytes of text that is already escaped. */
void kp_writer_put(struct kp_writer *writer, enum kp_style style, size_t blanks, const char *text,
		   size_t length);

struct kp_paragraph {
	enum kp_style style;
	size_t indent;  /* of the first line */
	size_t hanging; /* of the later lines */
};

/* Writes a paragraph, wrapped at blanks. */
void kp_writer_paragraph(struct kp_writer *writer, struct kp_paragraph paragraph,
			 const char *format, ...) KP_PRINTF(3, 4);

/* Writes each line of the advice as a paragraph. A line that starts with a blank is a command, and
 * is not wrapped. */
void kp_writer_advise(struct kp_writer *writer, size_t indent, const char *advice);

/* The usual paragraph, whose wrapped lines are indented by two. */
#define kp_writer_line(writer, style, ...) \
	kp_writer_paragraph(writer, (struct kp_paragraph){ style, 0, 2 }, __VA_ARGS__)

/* Starts a section: an empty line, then a title. */
#define kp_writer_section(writer, ...) \
	(fputc('\n', (writer)->out), kp_writer_line(writer, KP_STYLE_STRONG, __VA_ARGS__))

struct kp_number_text kp_counted(uint64_t count, const char *noun); /* 1 hit, 12,345 hits */
struct kp_number_text kp_format_count(double count);                /* 12,345 */
struct kp_number_text kp_format_fixed(double number, int places);   /* 1,234.567; not negative */
struct kp_number_text kp_format_percent(double percent);            /* 12.3% */
struct kp_number_text kp_format_bytes(double bytes);                /* 1.5 MiB */
struct kp_number_text kp_format_time(uint64_t nanoseconds);         /* 250 ms, 30.0 s */
struct kp_number_text kp_format_date(uint64_t realtime); /* 2026-01-31T23:59:59Z; "" for 0 */

/* "s" unless the count is one. */
static inline const char *kp_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* part / whole as a percentage; 0 if `whole` is 0. */
static inline double kp_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
