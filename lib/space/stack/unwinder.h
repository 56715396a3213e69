/* unwinder.h - find the frames in a copy of a user stack.
 *
 * Each step follows the unwind record of the code. Where there is none, it tries the top of the
 * stack and then the frame pointer, and believes an address only if the call before it could have
 * led to that code. Otherwise the stack is cut there: no caller is invented.
 */
#ifndef KP_SPACE_STACK_UNWINDER_H
#define KP_SPACE_STACK_UNWINDER_H

#include "space/stack/cfi_cache.h"
#include "space/stack/resolve_address.h"

/* Appends the sites of the sample's user stack, innermost first, and says in *cut whether that
 * is all of them. False if memory ran out. */
bool kp_unwind(struct kp_address_resolver *locator, struct kp_cfi_cache *rows,
	       struct kp_thread_sample occasion, kp_sites *sites, enum kp_truncation *cut);

/* Where the copy of the sample's stack ends, as an address in its process; 0 if there is none. */
uint64_t kp_stack_copy_end(const struct kp_user_state *user);

#endif
