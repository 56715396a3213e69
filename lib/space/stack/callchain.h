/* callchain.h - the callers of a sample: its kernel stack, joined to its user stack.
 *
 * The stack of an interrupt ends at its entry, because the code that it interrupted did not call
 * it. A stack that could not be followed to its end has a last frame in the module [cut].
 */
#ifndef KP_SPACE_STACK_CALLCHAIN_H
#define KP_SPACE_STACK_CALLCHAIN_H

#include "space/model/context.h"
#include "space/stack/unwinder.h"

struct kp_tracer {
	struct kp_locator *locator;
	const struct kp_landmarks *landmarks;
	struct kp_rows *rows;
	kp_sites sites;
	bool live;           /* the sampled threads are running on this machine now */
	uint64_t next_touch; /* see trace.c */
	size_t longest_chain;
};

/* The arguments must outlive the tracer. False if memory ran out. */
bool kp_tracer_init(struct kp_tracer *tracer, struct kp_locator *locator,
		    const struct kp_landmarks *landmarks, struct kp_files *files, bool live);
void kp_tracer_deinit(struct kp_tracer *tracer); /* accepts a zeroed tracer */

/* *callers is innermost first, and is borrowed until the next call. False if memory ran out. */
bool kp_trace(struct kp_tracer *tracer, struct kp_occasion occasion, enum kp_context context,
	      kp_sites *callers);

#endif
