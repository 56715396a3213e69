/* step.h - go from one frame to its caller's. */
#ifndef KP_CODE_UNWIND_STEP_H
#define KP_CODE_UNWIND_STEP_H

#include "code/unwind/frame_state.h"

enum kp_step_outcome {
	KP_STEP_TAKEN,
	KP_STEP_OUTERMOST,
	KP_STEP_FAILED,
};

/* Rules in the form in which they are kept: only those that change a register. */
struct kp_cfi_rule_list {
	struct kp_cfi_rule frame;
	const struct kp_cfi_rule *rules;
	uint8_t count, return_register;
	bool signal_frame;
	struct kp_cursor expressions;
};

enum kp_step_outcome kp_step_by_rules(const struct kp_frame_state *state,
				      const struct kp_cfi_rule_list *list,
				      struct kp_stack_copy *stack, struct kp_frame_state *caller);

/* These two are guesses, for code without rules: the caller must check the address that they give.
 * The first supposes that the function has not touched the stack, and the second that the frame
 * pointer points to its record. */
bool kp_step_frameless(const struct kp_frame_state *state, struct kp_stack_copy *stack,
		       struct kp_frame_state *caller);
bool kp_step_by_frame_pointer(const struct kp_frame_state *state, struct kp_stack_copy *stack,
			      struct kp_frame_state *caller);

#endif
