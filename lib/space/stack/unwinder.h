/* unwinder.h - unwind the user stack of a sample.
 *
 * Where no caller can be believed (find_caller.h), the stack is truncated: none is invented.
 */
#ifndef KP_SPACE_STACK_UNWINDER_H
#define KP_SPACE_STACK_UNWINDER_H

#include "space/stack/cfi_cache.h"
#include "space/stack/resolve_address.h"

/* Set the pointers, which are borrowed, and zero the rest. */
struct kp_unwinder {
	struct kp_address_resolver *resolver;
	struct kp_cfi_cache *cfi;
	/* Of the precise samples so far, those whose first caller was proved, and was not found. */
	uint64_t precise_proved, precise_failed;
};

/* Appends the stack's sites, innermost first, and sets *truncation. False if memory ran out. */
bool kp_unwind(struct kp_unwinder *unwinder, struct kp_thread_sample sampled, kp_sites *sites,
	       enum kp_truncation *truncation);

#endif
