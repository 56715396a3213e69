#include "code/unwind/dwarf_expr.h"

#include <dwarf.h>

enum {
	MOST_OPERANDS = 16,
	LONGEST_EXPRESSION = 256, /* it is evaluated at every hit */
};

struct evaluation {
	struct kp_cursor in; /* its failure is that of the whole */
	uint64_t operands[MOST_OPERANDS];
	size_t count;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->count < MOST_OPERANDS)
		evaluation->operands[evaluation->count++] = value;
	else
		evaluation->in.failed = true;
}

static uint64_t pop(struct evaluation *evaluation)
{
	evaluation->in.failed |= !evaluation->count;
	return evaluation->count ? evaluation->operands[--evaluation->count] : 0;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t operation)
{
	uint64_t right = pop(evaluation);
	uint64_t left = pop(evaluation);
	switch (operation) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		evaluation->in.failed = true;
		return 0;
	}
}

static uint64_t compute(struct evaluation *evaluation, uint8_t operation,
			const struct kp_frame_state *state, struct kp_stack_copy *stack)
{
	struct kp_cursor *in = &evaluation->in;
	uint64_t value = 0;
	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		return (uint64_t)operation - DW_OP_lit0;
	if ((operation >= DW_OP_breg0 && operation <= DW_OP_breg31) || operation == DW_OP_bregx) {
		uint64_t number = operation == DW_OP_bregx ? kp_cursor_varint(in)
							   : (uint64_t)operation - DW_OP_breg0;
		in->failed |= !kp_state_get(state, number, &value);
		return value + (uint64_t)kp_cursor_signed_varint(in);
	}
	switch (operation) {
	case DW_OP_const1u:
		return kp_cursor_u8(in);
	case DW_OP_const1s:
		return (uint64_t)kp_sign_extend(kp_cursor_u8(in), 8);
	case DW_OP_const2u:
		return kp_cursor_u16(in);
	case DW_OP_const2s:
		return (uint64_t)kp_sign_extend(kp_cursor_u16(in), 16);
	case DW_OP_const4u:
		return kp_cursor_u32(in);
	case DW_OP_const4s:
		return (uint64_t)kp_sign_extend(kp_cursor_u32(in), 32);
	case DW_OP_constu:
		return kp_cursor_varint(in);
	case DW_OP_consts:
		return (uint64_t)kp_cursor_signed_varint(in);
	case DW_OP_plus_uconst:
		value = pop(evaluation);
		return value + kp_cursor_varint(in);
	case DW_OP_dup:
		value = pop(evaluation);
		push(evaluation, value);
		return value;
	case DW_OP_deref:
		if (!kp_stack_read(stack, pop(evaluation), &value))
			in->failed = true;
		return value;
	default:
		return combine(evaluation, operation);
	}
}

bool kp_dwarf_evaluate(struct kp_cursor in, const struct kp_frame_state *state,
		       struct kp_stack_copy *stack, uint64_t *value)
{
	uint64_t length = kp_cursor_varint(&in);
	const uint8_t *program = kp_cursor_take(&in, length);
	if (!program || length > LONGEST_EXPRESSION)
		return false;
	struct evaluation evaluation = { kp_cursor_make(program, length), { *value }, 1 };
	while (evaluation.in.left && !evaluation.in.failed) {
		uint8_t operation = kp_cursor_u8(&evaluation.in);
		if (operation == DW_OP_drop)
			pop(&evaluation);
		else
			push(&evaluation, compute(&evaluation, operation, state, stack));
	}
	*value = pop(&evaluation);
	return !evaluation.in.failed;
}
