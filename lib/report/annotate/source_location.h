/* source_location.h - put a source line, and the calls through which it was inlined, into a few
 * words.
 *
 * The results are escaped, are for the caller to free, and are NULL if memory ran out.
 */
#ifndef KP_REPORT_ANNOTATE_SOURCE_LOCATION_H
#define KP_REPORT_ANNOTATE_SOURCE_LOCATION_H

#include "code/debuginfo/line.h"

/* "words.c:12" */
char *kp_describe_location(const struct kp_line *line);

/* For a line that was inlined: "in mix < step < hash, inlined at main.c:20". The place is in the
 * function that holds the code. To fit the width, the calls in the middle are left out. */
char *kp_describe_calls(const kp_lines *lines, const struct kp_line *line, size_t width);

/* Whether two lines were inlined by one call. `other` may be NULL. */
static inline bool kp_in_same_call(const struct kp_line *line, const struct kp_line *other)
{
	return other && other->inlined == line->inlined && other->caller == line->caller;
}

#endif
