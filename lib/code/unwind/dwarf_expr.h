/* dwarf_expr.h - evaluate the DWARF expressions in CFI.
 *
 * They describe PLT stubs, signal frames and realigned stacks. None of these needs a branch, so
 * branches are refused, and evaluation always terminates.
 */
#ifndef KP_CODE_UNWIND_DWARF_EXPR_H
#define KP_CODE_UNWIND_DWARF_EXPR_H

#include "code/unwind/stack_copy.h"

/* `in` starts at the expression's length. *value is pushed first, and receives the result. False if
 * the expression is unsupported, or needs an unknown register or stack word. */
bool kp_dwarf_evaluate(struct kp_cursor in, const struct kp_frame_state *state,
		       struct kp_stack_copy *stack, uint64_t *value);

#endif
