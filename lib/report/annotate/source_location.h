/* source_location.h - describe a source line, and the calls through which it was inlined.
 *
 * The results are escaped, and the caller frees them. They are NULL if memory ran out.
 */
#ifndef KP_REPORT_ANNOTATE_SOURCE_LOCATION_H
#define KP_REPORT_ANNOTATE_SOURCE_LOCATION_H

#include "code/debuginfo/line.h"

/* "words.c:12" */
char *kp_describe_location(const struct kp_line *line);

/* For an inlined line: "in mix < step < hash, inlined at main.c:20". The location is in the host
 * function. Calls in the middle are left out to fit the width. */
char *kp_describe_inlining(const kp_lines *lines, const struct kp_line *line, size_t width);

/* True if both lines were inlined by the same call. `other` may be NULL. */
static inline bool kp_in_same_call(const struct kp_line *line, const struct kp_line *other)
{
	return other && other->inlined == line->inlined && other->caller == line->caller;
}

#endif
