/* writer.h - write for people: paragraphs that wrap, and figures that are easy to read.
 *
 * Everything written through a page is escaped, so any text may be passed. Running out of memory
 * sets `failed`, and the caller checks that once at the end.
 */
#ifndef KP_REPORT_OUTPUT_WRITER_H
#define KP_REPORT_OUTPUT_WRITER_H

#include <stdio.h>

#include "base/error.h"
#include "report/output/rows.h"

enum {
	KP_DEFAULT_WIDTH = 80
};

struct kp_page {
	FILE *out;
	size_t width;
	bool colour;
	bool failed;
};

enum kp_tone {
	KP_TONE_PLAIN,
	KP_TONE_STRONG,
	KP_TONE_FAINT,
	KP_TONE_WARNING,
	KP_TONE_BAR,
};

#define KP_TONE_RESET "\033[0m"

/* The escape sequence that starts a tone; NULL if the page needs none. */
const char *kp_page_tone(const struct kp_page *page, enum kp_tone tone);

struct kp_layout {
	enum kp_tone tone;
	size_t indent;  /* of the first line */
	size_t hanging; /* of those after it */
};

/* Writes a paragraph, wrapped at blanks. */
void kp_page_write(struct kp_page *page, struct kp_layout layout, const char *format, ...)
	KP_PRINTF(3, 4);

/* Writes kprof's own advice, in which each line is a paragraph, and one that starts with a blank
 * is a command that must not be wrapped. */
void kp_page_advise(struct kp_page *page, size_t indent, const char *advice);

/* Starts a section: an empty line, then a title. */
#define kp_page_section(page, ...) \
	(fputc('\n', (page)->out), \
	 kp_page_write(page, (struct kp_layout){ KP_TONE_STRONG, 0, 2 }, __VA_ARGS__))

struct kp_figure kp_figure_count(double count);              /* 12,345 */
struct kp_figure kp_figure_fixed(double number, int places); /* 1,234.567; not negative */
struct kp_figure kp_figure_percent(double percent);          /* 12.3% */
struct kp_figure kp_figure_bytes(double bytes);              /* 1.5 MiB */
struct kp_figure kp_figure_time(uint64_t nanoseconds);       /* 250 ms, 30.0 s */
struct kp_figure kp_figure_date(uint64_t realtime);          /* 2026-01-31T23:59:59Z; "" for 0 */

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
