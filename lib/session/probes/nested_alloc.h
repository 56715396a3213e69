/* nested_alloc.h - count each allocation once, though it passes through several allocators.
 *
 * operator new calls malloc, and realloc of a null pointer jumps to it. Only the outermost is a
 * hit, since its caller and its size are the program's own. A probe on the return would tell when
 * that one ends, but it would rewrite the stack, and so break exceptions; the stack is read
 * instead.
 */
#ifndef KP_SESSION_PROBES_NESTED_ALLOC_H
#define KP_SESSION_PROBES_NESTED_ALLOC_H

#include "code/uprobe/probe_points.h"
#include "space/machine.h"

enum {
	KP_MAX_NESTING = 6
};

/* The allocators that one thread's last allocation went through. It starts zeroed. */
struct kp_alloc_nesting {
	struct kp_allocator_call {
		struct kp_probe_point spot;
		struct kp_site site, caller;
		struct kp_allocation asked;
		uint64_t frame; /* a digest of the registers that a jump leaves as they were */
	} chain[KP_MAX_NESTING];
	size_t depth;
};

/* Takes a hit on an allocator. True, with its size, if it is a new allocation. */
bool kp_alloc_nesting_enter(struct kp_alloc_nesting *nesting, const struct kp_probe_point *spot,
			    const struct kp_user_state *user,
			    const struct kp_resolved_sample *place, uint64_t *bytes);

#endif
