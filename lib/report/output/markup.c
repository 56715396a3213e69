#include "report/output/markup.h"

#include "base/cleanup.h"
#include "base/text.h"

void kp_put_markup(const char *text, struct kp_writer *writer)
{
	KP_AUTO_FREE char *valid = kp_escaped(text, KP_ESCAPE_CONTROLS);
	for (const char *at = valid; at && *at;) {
		uint32_t character;
		size_t length = kp_utf8_decode(at, &character);
		/* These two are valid UTF-8, but XML has no way to write them. */
		if (character == 0xfffe || character == 0xffff)
			fprintf(writer->out, "\\u%04x", character);
		else if (strchr("<>&\"'", *at))
			fprintf(writer->out, "&#%d;", *at);
		else
			fwrite(at, 1, length, writer->out);
		at += length;
	}
	writer->failed |= !valid;
}
