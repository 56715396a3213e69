/* step.h - unwind one frame: compute the caller's registers from the callee's. */
#ifndef KP_CODE_UNWIND_STEP_H
#define KP_CODE_UNWIND_STEP_H

#include "code/unwind/stack_copy.h"

enum kp_step_outcome {
	KP_STEP_TAKEN,
	KP_STEP_OUTERMOST, /* the rules say that there is no caller */
	KP_STEP_FAILED,
};

/* The compact form of struct kp_cfi_rules: only the rules that change a register. */
struct kp_cfi_rule_list {
	struct kp_cfi_rule cfa;
	const struct kp_cfi_rule *rules;
	uint8_t count, return_register;
	bool signal_frame;
	struct kp_cursor expressions;
};

enum kp_step_outcome kp_step_by_rules(const struct kp_frame_state *state,
				      const struct kp_cfi_rule_list *list,
				      struct kp_stack_copy *stack, struct kp_frame_state *caller);

/* Two guesses for code without rules; check the return address that they give. The first assumes
 * that the function has not touched the stack. The second assumes that the frame pointer points to
 * a frame record: the caller's frame pointer and the return address. */
bool kp_step_frameless(const struct kp_frame_state *state, struct kp_stack_copy *stack,
		       struct kp_frame_state *caller);
bool kp_step_by_frame_pointer(const struct kp_frame_state *state, struct kp_stack_copy *stack,
			      struct kp_frame_state *caller);

#endif
