/* find_caller.h - choose a frame's caller among the return addresses that several methods propose.
 *
 * The methods (code/unwind/infer.h) are tried in order, and the frame pointer last. A proposal is
 * accepted at once if the call before its return address leads to the frame, or if it may lead
 * there and the proposal is sound in other ways. Any other proposal needs a second method to agree
 * with it, or must come from an FDE that the code does not contradict.
 */
#ifndef KP_SPACE_STACK_FIND_CALLER_H
#define KP_SPACE_STACK_FIND_CALLER_H

#include "space/stack/frame.h"

struct kp_caller_search {
	enum kp_step_outcome outcome;
	enum kp_call_evidence evidence; /* for the step that was taken */
	bool by_frame_pointer;
	bool skips_frame; /* the frame record was not the frame's own, but that of a function
			     between */
	bool switched;    /* the frame is on another stack than its caller */
	uint64_t missed;  /* the step failed because this address was not copied; or 0 */
};

/* *caller is set if a step is taken. */
struct kp_caller_search kp_find_caller(struct kp_stack_walk *walk,
				       const struct kp_stack_frame *frame,
				       struct kp_stack_frame *caller);

#endif
