/* callchain.h - the callers of a sample: its kernel stack, joined to its user stack.
 *
 * The stack of an interrupt ends at its entry, because the code that it interrupted did not call
 * it. A stack that could not be followed to its end has a last frame in the module [cut].
 */
#ifndef KP_SPACE_STACK_CALLCHAIN_H
#define KP_SPACE_STACK_CALLCHAIN_H

#include "space/model/context.h"
#include "space/stack/unwinder.h"

struct kp_callchain_builder {
	struct kp_address_resolver *locator;
	const struct kp_context_symbols *landmarks;
	struct kp_cfi_cache *rows;
	kp_sites sites;
	bool live;           /* the sampled threads are running on this machine now */
	uint64_t next_touch; /* see trace.c */
	size_t longest_chain;
};

/* The arguments must outlive the tracer. False if memory ran out. */
bool kp_callchain_builder_init(struct kp_callchain_builder *tracer,
			       struct kp_address_resolver *locator,
			       const struct kp_context_symbols *landmarks,
			       struct kp_mapped_files *files, bool live);
void kp_callchain_builder_deinit(struct kp_callchain_builder *tracer); /* accepts a zeroed tracer */

/* *callers is innermost first, and is borrowed until the next call. False if memory ran out. */
bool kp_build_callchain(struct kp_callchain_builder *tracer, struct kp_thread_sample occasion,
			enum kp_context context, kp_sites *callers);

#endif
