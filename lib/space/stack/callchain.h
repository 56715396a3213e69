/* callchain.h - build the callers of a sample: its kernel callchain, then its unwound user stack.
 *
 * An interrupt's stack ends at the interrupt entry, because the interrupted code did not call it. A
 * truncated stack ends with a frame in the marker module [cut].
 */
#ifndef KP_SPACE_STACK_CALLCHAIN_H
#define KP_SPACE_STACK_CALLCHAIN_H

#include "space/model/context.h"
#include "space/stack/unwinder.h"

struct kp_callchain_builder {
	struct kp_context_symbols *symbols;
	struct kp_debug_search search; /* for .debug_frame */
	struct kp_unwinder unwinder;
	kp_sites sites;
	bool live;           /* the sampled threads are running on this machine now */
	uint64_t next_touch; /* the earliest time for touch_stack() to run again */
	size_t max_stack;
};

/* The arguments must outlive the builder. */
int kp_callchain_builder_init(struct kp_callchain_builder *builder,
			      struct kp_address_resolver *resolver,
			      struct kp_context_symbols *symbols, struct kp_mapped_files *files,
			      const struct kp_debug_paths *paths, struct kp_error *err);
void kp_callchain_builder_deinit(struct kp_callchain_builder *builder); /* may be zeroed */

/* *callers is innermost first, and is borrowed until the next call. False if memory ran out. */
bool kp_build_callchain(struct kp_callchain_builder *builder, struct kp_thread_sample sampled,
			enum kp_context context, kp_sites *callers);

#endif
