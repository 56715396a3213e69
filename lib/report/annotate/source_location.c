#include "report/annotate/source_location.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "report/output/shorten.h"

enum {
	MAX_NAME_WIDTH = 32,
	MAX_CALLS = 12,
};

static void put_location(const struct kp_line *line, FILE *out)
{
	kp_put_shortened(*line->file ? kp_base_name(line->file) : "?", kp_shorten, MAX_NAME_WIDTH,
			 out);
	if (line->number)
		fprintf(out, ":%" PRIu32, line->number);
}

char *kp_describe_location(const struct kp_line *line)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (out)
		put_location(line, out);
	return out ? kp_close_memstream(out, &text) : NULL;
}

/* Names the innermost `max_calls` inlined functions, and the outermost. */
static char *describe_calls(const kp_lines *lines, const struct kp_line *line, size_t max_calls)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	for (size_t depth = 0; line->inlined; depth++) {
		const struct kp_line *call = kp_lines_at(lines, line->caller);
		if (depth < max_calls || !call->inlined) {
			KP_AUTO_FREE char *bare = kp_bare_name(line->inlined);
			fputs(depth ? " < " : "in ", out);
			kp_put_shortened(bare ?: line->inlined, kp_shorten, MAX_NAME_WIDTH, out);
		} else if (depth == max_calls) {
			fputs(" < ...", out);
		}
		line = call;
	}
	fputs(", inlined at ", out);
	put_location(line, out);
	return kp_close_memstream(out, &text);
}

char *kp_describe_inlining(const kp_lines *lines, const struct kp_line *line, size_t width)
{
	for (size_t max_calls = MAX_CALLS;; max_calls--) {
		char *text = describe_calls(lines, line, max_calls);
		if (!text || max_calls == 1 || kp_text_width(text) <= width)
			return text;
		free(text);
	}
}
