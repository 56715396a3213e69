/* line.h - a source line, and the chain of calls through which its code was inlined.
 *
 * The id of a line is its index plus one, so that a zeroed struct refers to no line.
 */
#ifndef KP_CODE_DEBUGINFO_LINE_H
#define KP_CODE_DEBUGINFO_LINE_H

#include "base/containers/vec.h"

enum {
	KP_NO_LINE = 0
};

/* Why lines or inlined calls could not be had, and what the user can do. Either may be NULL. */
struct kp_explanation {
	const char *cause, *remedy;
};

/* Lines form a tree. Inlined code has a line in the inlined function, whose `caller` is the line of
 * the call. The chain ends at a line of the function that contains the code. */
struct kp_line {
	const char *file;    /* "" if it is not known */
	const char *inlined; /* the inlined function, demangled; NULL for the outermost line */
	uint32_t number;     /* 0 if it is not known */
	uint32_t caller;     /* a lower id; KP_NO_LINE if and only if `inlined` is NULL */
	/* Has a cause if the code may be inlined, and the debug information cannot tell. */
	struct kp_explanation no_inlining;
};

typedef KP_VEC(struct kp_line) kp_lines;

/* NULL for KP_NO_LINE. */
static inline const struct kp_line *kp_lines_at(const kp_lines *lines, uint32_t id)
{
	return id == KP_NO_LINE ? NULL : &lines->items[id - 1];
}

#endif
