/* frame.h - one frame of a user stack, and the evidence that another frame called it. */
#ifndef KP_SPACE_STACK_FRAME_H
#define KP_SPACE_STACK_FRAME_H

#include "space/stack/cfi_cache.h"
#include "space/stack/resolve_address.h"

struct kp_stack_frame {
	struct kp_frame_state state;
	struct kp_site site;
	enum kp_frame_code {
		KP_CODE_GENERATED,
		KP_CODE_UNREADABLE,
		KP_CODE_READABLE, /* and so `row` is set, from the FDE */
	} code;
	struct kp_cfi_row row;
};

/* What all the frames of one stack share. */
struct kp_stack_walk {
	struct kp_address_resolver *resolver;
	struct kp_cfi_cache *cfi;
	struct kp_thread_sample sampled;
	struct kp_stack_copy stack;
	bool failed; /* memory ran out */
};

/* What the instruction before a return address says about it. From worst to best. */
enum kp_call_evidence {
	KP_NOT_CODE,
	KP_NO_CALL,
	KP_CALL_ELSEWHERE,  /* the call cannot lead to the callee */
	KP_CALL_UNREADABLE, /* the caller's file cannot be read */
	KP_CALL_POSSIBLE,   /* the call, or a jump that it leads to, is indirect */
	KP_CALL_DIRECT,     /* the call leads to the callee */
};

/* Fills in the rest of a frame from its state. False if its pc is in no known code. */
bool kp_resolve_frame(struct kp_stack_walk *walk, struct kp_stack_frame *frame);

/* Finds the frame's rules by another method than its FDE. */
struct kp_cfi_row kp_frame_row(struct kp_stack_walk *walk, const struct kp_stack_frame *frame,
			       enum kp_unwind_method method);

/* The same for generated code, by its epilogue. */
struct kp_cfi_row kp_generated_frame_row(struct kp_stack_walk *walk,
					 const struct kp_stack_frame *frame);

/* Resolves `caller`, and checks its return address. */
enum kp_call_evidence kp_check_caller(struct kp_stack_walk *walk,
				      const struct kp_stack_frame *callee,
				      struct kp_stack_frame *caller);

/* For KP_CALL_ELSEWHERE: true if the function that `caller` called has a direct call of `callee`.
 */
bool kp_is_called_through_one(struct kp_stack_walk *walk, const struct kp_stack_frame *callee,
			      const struct kp_stack_frame *caller);

static inline bool kp_is_signal_return(const struct kp_stack_frame *frame)
{
	return frame->row.finding == KP_FOUND_RULES && frame->row.list.signal_frame;
}

#endif
