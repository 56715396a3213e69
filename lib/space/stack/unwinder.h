/* unwinder.h - unwind the copy of a user stack that a sample carries.
 *
 * Each step follows the CFI of the code. Without CFI it tries the top of the stack, and then the
 * frame pointer. It accepts such a return address only if the call instruction before it could have
 * led to the callee. Otherwise the stack is truncated there: no caller is invented.
 */
#ifndef KP_SPACE_STACK_UNWINDER_H
#define KP_SPACE_STACK_UNWINDER_H

#include "space/stack/cfi_cache.h"
#include "space/stack/resolve_address.h"

/* Appends the stack's sites, innermost first, and sets *truncation. False if memory ran out. */
bool kp_unwind(struct kp_address_resolver *resolver, struct kp_cfi_cache *cfi,
	       struct kp_thread_sample sampled, kp_sites *sites, enum kp_truncation *truncation);

/* Returns the address in the process at which the stack copy ends, or 0 if it is unknown. */
uint64_t kp_stack_copy_end(const struct kp_user_state *user);

#endif
