/* protocol.h - the format of the worker's reply to a lookup.
 *
 * A reply is a series of items. An item is a tag byte, then 64-bit numbers, then NUL-terminated
 * strings. Functions and lines are numbered in the order of their items.
 */
#ifndef KP_SYMBOLIZE_PROTOCOL_H
#define KP_SYMBOLIZE_PROTOCOL_H

#include "base/process/rpc.h"

enum kp_tag {
	KP_TAG_FAILURE = 1, /* reason */
	KP_TAG_DAMAGE,      /* description */
	KP_TAG_STRIPPED,
	KP_TAG_FUNCTION,    /* start, end, origin, label */
	KP_TAG_QUERY,       /* query index, function index */
	KP_TAG_CLUE,        /* function index, kind, number, text */
	KP_TAG_NO_LINES,    /* cause, remedy */
	KP_TAG_LINE,        /* number, caller's line id, file, inlined function */
	KP_TAG_QUERY_LINE,  /* query index, line id */
	KP_TAG_EXCERPT,     /* function index, machine, start, size, raw bytes */
	KP_TAG_LABEL,       /* for the last excerpt: address, name */
	KP_TAG_MARK,        /* for the last excerpt: address, line id */
	KP_TAG_NO_INLINING, /* for the last line: cause, remedy */
	KP_TAG_SKELETON,    /* whose split unit is needed: DWO id, directory, name */
	KP_TAG_ALIASES,     /* of the last function: count, distinct, each name */
};

static inline void kp_put_text_item(FILE *out, enum kp_tag tag, const char *text)
{
	fputc((int)tag, out);
	kp_put_string(text, out);
}

/* Writes a tag and the numbers that follow it. */
#define KP_PUT_ITEM(out, tag, ...)                                 \
	do {                                                       \
		const uint64_t item_numbers[] = { __VA_ARGS__ };   \
		fputc(tag, out);                                   \
		fwrite(item_numbers, sizeof item_numbers, 1, out); \
	} while (0)

#endif
