#include "report/annotate/source_location.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "report/output/shorten.h"

enum {
	LONGEST_NAME = 32,
	MOST_CALLS = 12,
};

static void put_place(const struct kp_line *line, FILE *out)
{
	kp_put_shortened(*line->file ? kp_base_name(line->file) : "?", kp_shorten, LONGEST_NAME,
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
		put_place(line, out);
	return out ? kp_finish_text(out, &text) : NULL;
}

/* Names the innermost `most` of the calls, and the outermost. */
static char *describe_some(const kp_lines *lines, const struct kp_line *line, size_t most)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	for (size_t depth = 0; line->inlined; depth++) {
		const struct kp_line *call = kp_lines_at(lines, line->caller);
		if (depth < most || !call->inlined) {
			KP_AUTO_FREE char *bare = kp_bare_name(line->inlined);
			fputs(depth ? " < " : "in ", out);
			kp_put_shortened(bare ?: line->inlined, kp_shorten, LONGEST_NAME, out);
		} else if (depth == most) {
			fputs(" < ...", out);
		}
		line = call;
	}
	fputs(", inlined at ", out);
	put_place(line, out);
	return kp_finish_text(out, &text);
}

char *kp_describe_calls(const kp_lines *lines, const struct kp_line *line, size_t width)
{
	for (size_t most = MOST_CALLS;; most--) {
		char *text = describe_some(lines, line, most);
		if (!text || most == 1 || kp_text_width(text) <= width)
			return text;
		free(text);
	}
}
