/* line.h - a line of source code, and the calls through which it was inlined.
 *
 * A line is referred to by its id, which is its index plus one, so that whatever is zeroed has
 * none.
 */
#ifndef KP_CODE_DEBUGINFO_LINE_H
#define KP_CODE_DEBUGINFO_LINE_H

#include "base/containers/vec.h"

enum {
	KP_NO_LINE = 0
};

/* Lines form a tree, as frames do. Code that was inlined has the line in the inlined function,
 * whose `caller` is the line of the call, and so on out to a line of the function that holds the
 * code. */
struct kp_line {
	const char *file;    /* "" if it is not known */
	const char *inlined; /* the function that it is in, ready to show; NULL for the outermost */
	uint32_t number;     /* 0 if it is not known */
	uint32_t caller; /* the id of an earlier line; KP_NO_LINE exactly if `inlined` is NULL */
};

typedef KP_VEC(struct kp_line) kp_lines;

/* NULL for KP_NO_LINE. */
static inline const struct kp_line *kp_lines_at(const kp_lines *lines, uint32_t id)
{
	return id == KP_NO_LINE ? NULL : &lines->items[id - 1];
}

#endif
