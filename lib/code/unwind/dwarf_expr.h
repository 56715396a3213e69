/* dwarf_expr.h - evaluate the DWARF expressions that unwind rules use.
 *
 * They describe PLT stubs, signal frames and realigned stacks. None of those branches, so branches
 * are refused, and every expression ends.
 */
#ifndef KP_CODE_UNWIND_DWARF_EXPR_H
#define KP_CODE_UNWIND_DWARF_EXPR_H

#include "code/unwind/frame_state.h"

/* `in` starts at the expression's length, and *value is its first operand. False if it needs what
 * is not known. */
bool kp_dwarf_evaluate(struct kp_cursor in, const struct kp_frame_state *state,
		       struct kp_stack_copy *stack, uint64_t *value);

#endif
