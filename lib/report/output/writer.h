/* writer.h - write for people: paragraphs that wrap, and figures that are easy to read.
 *
 * Everything written through a page is escaped, so any text may be passed. Running out of memory
 * sets `failed`, and the caller checks that once at the end.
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

static inline int kp_writer_check(const struct kp_writer *page, struct kp_error *err)
{
	return page->failed ? kp_no_memory(err) : 0;
}

/* As asprintf(). The caller frees the text. If memory runs out, returns NULL and sets `failed`. */
char *kp_writer_format(struct kp_writer *page, const char *format, ...) KP_PRINTF(2, 3);
char *kp_writer_vformat(struct kp_writer *page, const char *format, va_list arguments)
	KP_PRINTF(2, 0);

enum kp_style {
	KP_STYLE_PLAIN,
	KP_STYLE_STRONG,
	KP_STYLE_FAINT,
	KP_STYLE_WARNING,
	KP_STYLE_BAR,
};

#define KP_STYLE_RESET "\033[0m"

/* The escape sequence that starts a tone; NULL if the page needs none. */
const char *kp_writer_style(const struct kp_writer *page, enum kp_style tone);

/* Writes some blanks, and then `length` bytes of text that is already escaped. */
void kp_writer_put(struct kp_writer *page, enum kp_style tone, size_t blanks, const char *text,
		   size_t length);

struct kp_paragraph {
	enum kp_style tone;
	size_t indent;  /* of the first line */
	size_t hanging; /* of those after it */
};

/* Writes a paragraph, wrapped at blanks. */
void kp_writer_paragraph(struct kp_writer *page, struct kp_paragraph layout, const char *format,
			 ...) KP_PRINTF(3, 4);

/* Writes kprof's own advice, in which each line is a paragraph, and one that starts with a blank
 * is a command that must not be wrapped. */
void kp_writer_advise(struct kp_writer *page, size_t indent, const char *advice);

/* The usual paragraph, whose wrapped lines are indented by two. */
#define kp_writer_line(page, tone, ...) \
	kp_writer_paragraph(page, (struct kp_paragraph){ tone, 0, 2 }, __VA_ARGS__)

/* Starts a section: an empty line, then a title. */
#define kp_writer_section(page, ...) \
	(fputc('\n', (page)->out), kp_writer_line(page, KP_STYLE_STRONG, __VA_ARGS__))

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

/* part / whole as a percentage; 0 of nothing. */
static inline double kp_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
