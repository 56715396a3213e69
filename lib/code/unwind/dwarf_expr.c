#include "code/unwind/dwarf_expr.h"

#include <dwarf.h>

enum {
	MAX_OPERANDS = 16,
	MAX_EXPRESSION_SIZE = 256, /* it is evaluated at every hit */
};

struct vm {
	struct kp_cursor in; /* in.failed also records errors of evaluation */
	uint64_t operands[MAX_OPERANDS];
	size_t count;
};

static void push(struct vm *vm, uint64_t value)
{
	if (vm->count < MAX_OPERANDS)
		vm->operands[vm->count++] = value;
	else
		vm->in.failed = true;
}

static uint64_t pop(struct vm *vm)
{
	vm->in.failed |= !vm->count;
	return vm->count ? vm->operands[--vm->count] : 0;
}

static uint64_t binary_operation(struct vm *vm, uint8_t operation)
{
	uint64_t right = pop(vm);
	uint64_t left = pop(vm);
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
		vm->in.failed = true;
		return 0;
	}
}

static uint64_t compute(struct vm *vm, uint8_t operation, const struct kp_frame_state *state,
			struct kp_stack_copy *stack)
{
	struct kp_cursor *in = &vm->in;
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
		value = pop(vm);
		return value + kp_cursor_varint(in);
	case DW_OP_dup:
		value = pop(vm);
		push(vm, value);
		return value;
	case DW_OP_deref:
		if (!kp_stack_read(stack, pop(vm), &value))
			in->failed = true;
		return value;
	default:
		return binary_operation(vm, operation);
	}
}

bool kp_dwarf_evaluate(struct kp_cursor in, const struct kp_frame_state *state,
		       struct kp_stack_copy *stack, uint64_t *value)
{
	uint64_t length = kp_cursor_varint(&in);
	const uint8_t *program = kp_cursor_take(&in, length);
	if (!program || length > MAX_EXPRESSION_SIZE)
		return false;
	struct vm vm = { kp_cursor_make(program, length), { *value }, 1 };
	while (vm.in.left && !vm.in.failed) {
		uint8_t operation = kp_cursor_u8(&vm.in);
		if (operation == DW_OP_drop)
			pop(&vm);
		else
			push(&vm, compute(&vm, operation, state, stack));
	}
	*value = pop(&vm);
	return !vm.in.failed;
}
