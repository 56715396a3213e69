/* nested_alloc.h - count each allocation once, although it passes through several allocators.
 *
 * operator new calls malloc, and realloc(NULL, n) jumps to malloc. Only the outermost call is a
 * hit, because its caller and size are the program's own. A uretprobe would show when that call
 * returns, but it rewrites the stack and so breaks exceptions. The callchain is examined instead.
 */
#ifndef KP_SESSION_PROBES_NESTED_ALLOC_H
#define KP_SESSION_PROBES_NESTED_ALLOC_H

#include "code/uprobe/probe_points.h"
#include "space/model/resolved_sample.h"

enum {
	KP_MAX_NESTING = 6
};

/* The allocator calls of one thread's latest allocation, outermost first. Starts zeroed. */
struct kp_alloc_nesting {
	struct kp_allocator_call {
		struct kp_probe_point point;
		struct kp_site site, caller;
		struct kp_allocation allocation;
		uint64_t saved_hash; /* a hash of the registers that a tail call preserves */
	} calls[KP_MAX_NESTING];
	size_t depth;
};

/* Takes a sample of an allocator, and sets its bytes. True if it is a new allocation. */
bool kp_alloc_nesting_enter(struct kp_alloc_nesting *nesting, const struct kp_probe_point *point,
			    const struct kp_user_state *user, struct kp_resolved_sample *sample);

#endif
