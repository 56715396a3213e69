#include "code/unwind/cfi.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 8,
	MAX_PROGRAM_SIZE = 128 << 10, /* it runs for each address on a stack */
	PRIMARY_MASK = 0xc0,          /* for opcodes with an operand in their low bits */
};

struct vm {
	const uint8_t *base;
	const struct kp_fde *fde;
	struct kp_cursor in;
	uint64_t location;
	struct kp_cfi_rules rules, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static uint64_t next_uleb(struct vm *vm)
{
	return kp_cursor_varint(&vm->in);
}

/* Offsets wrap as unsigned numbers, and are checked when they are stored. */
static uint64_t next_sleb(struct vm *vm)
{
	return (uint64_t)kp_cursor_signed_varint(&vm->in);
}

static uint64_t factored(const struct vm *vm, uint64_t number)
{
	return number * (uint64_t)vm->fde->data_alignment;
}

static uint64_t next_expression(struct vm *vm)
{
	uint64_t offset = (uint64_t)(vm->in.at - vm->base);
	kp_cursor_take(&vm->in, next_uleb(vm));
	return offset;
}

static struct kp_cfi_rule make_rule(enum kp_cfi_rule_kind kind, uint64_t source, uint64_t offset)
{
	if (source >= KP_UNWOUND_REGISTERS || (int64_t)offset != (int32_t)offset)
		return (struct kp_cfi_rule){ .kind = KP_RULE_UNDEFINED };
	return (struct kp_cfi_rule){ (uint8_t)kind, 0, (uint8_t)source, (int32_t)offset, 0 };
}

/* Rules for vector registers are dropped: finding a caller never depends on them. */
static void set_rule(struct vm *vm, uint64_t target, struct kp_cfi_rule rule)
{
	rule.target = (uint8_t)target;
	if (target < KP_UNWOUND_REGISTERS)
		vm->rules.of[target] = rule;
}

static void restore(struct vm *vm, uint64_t target)
{
	if (target < KP_UNWOUND_REGISTERS)
		vm->rules.of[target] = vm->initial.of[target];
}

static struct kp_cfi_rule read_rule(struct vm *vm, uint8_t operation)
{
	switch (operation) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		return make_rule(KP_RULE_SAVED, 0, factored(vm, next_uleb(vm)));
	case DW_CFA_offset_extended_sf:
		return make_rule(KP_RULE_SAVED, 0, factored(vm, next_sleb(vm)));
	case DW_CFA_GNU_negative_offset_extended:
		return make_rule(KP_RULE_SAVED, 0, -factored(vm, next_uleb(vm)));
	case DW_CFA_val_offset:
		return make_rule(KP_RULE_VALUE, 0, factored(vm, next_uleb(vm)));
	case DW_CFA_val_offset_sf:
		return make_rule(KP_RULE_VALUE, 0, factored(vm, next_sleb(vm)));
	case DW_CFA_register:
		return make_rule(KP_RULE_REGISTER, next_uleb(vm), 0);
	case DW_CFA_expression:
		return make_rule(KP_RULE_SAVED_AT_EXPRESSION, 0, next_expression(vm));
	case DW_CFA_val_expression:
		return make_rule(KP_RULE_EXPRESSION, 0, next_expression(vm));
	case DW_CFA_same_value:
		return make_rule(KP_RULE_SAME, 0, 0);
	default:
		vm->in.failed |= operation != DW_CFA_undefined;
		return make_rule(KP_RULE_UNDEFINED, 0, 0);
	}
}

static void define_cfa(struct vm *vm, uint8_t operation)
{
	struct kp_cfi_rule *cfa = &vm->rules.cfa;
	uint64_t source = cfa->source;
	uint64_t offset = (uint64_t)cfa->offset;
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
	    operation == DW_CFA_def_cfa_register)
		source = next_uleb(vm);
	else
		vm->in.failed |= cfa->kind != KP_RULE_REGISTER;

	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		offset = next_uleb(vm);
	else if (operation != DW_CFA_def_cfa_register)
		offset = factored(vm, next_sleb(vm));
	else
		vm->in.failed |= cfa->kind != KP_RULE_REGISTER;
	*cfa = make_rule(KP_RULE_REGISTER, source, offset);
}

static void advance(struct vm *vm, uint64_t steps)
{
	vm->location += steps * vm->fde->code_alignment;
}

static void execute(struct vm *vm, uint8_t byte)
{
	uint8_t operation = byte & PRIMARY_MASK ?: byte;
	uint64_t operand = byte & (uint8_t)~PRIMARY_MASK;
	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the signature is always masked off */
		break;
	case DW_CFA_GNU_args_size:
		next_uleb(vm);
		break;
	case DW_CFA_advance_loc:
		advance(vm, operand);
		break;
	case DW_CFA_advance_loc1:
		advance(vm, kp_cursor_u8(&vm->in));
		break;
	case DW_CFA_advance_loc2:
		advance(vm, kp_cursor_u16(&vm->in));
		break;
	case DW_CFA_advance_loc4:
		advance(vm, kp_cursor_u32(&vm->in));
		break;
	case DW_CFA_restore:
		restore(vm, operand);
		break;
	case DW_CFA_restore_extended:
		restore(vm, next_uleb(vm));
		break;
	case DW_CFA_remember_state:
		vm->in.failed |= vm->depth == MAX_REMEMBERED;
		vm->remembered[vm->depth++ % MAX_REMEMBERED] = vm->rules;
		break;
	case DW_CFA_restore_state:
		vm->in.failed |= !vm->depth;
		if (vm->depth)
			vm->rules = vm->remembered[--vm->depth];
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(vm, operation);
		break;
	case DW_CFA_def_cfa_expression:
		vm->rules.cfa = make_rule(KP_RULE_EXPRESSION, 0, next_expression(vm));
		break;
	default:
		if (operation != DW_CFA_offset)
			operand = next_uleb(vm);
		set_rule(vm, operand, read_rule(vm, operation));
	}
}

static bool run(struct vm *vm, struct kp_cursor program, uint64_t address)
{
	for (vm->in = program; vm->in.left && !vm->in.failed && vm->location <= address;)
		execute(vm, kp_cursor_u8(&vm->in));
	return !vm->in.failed;
}

bool kp_cfi_rules_at(const struct kp_fde *fde, const uint8_t *base, uint64_t address,
		     struct kp_cfi_rules *rules)
{
	struct vm vm = {
		.base = base,
		.fde = fde,
		.location = fde->code.start,
		.rules = { .cfa.kind = KP_RULE_UNDEFINED,
			   .return_register = (uint8_t)fde->return_register,
			   .signal_frame = fde->signal_frame },
	};
	if (fde->return_register >= KP_UNWOUND_REGISTERS ||
	    fde->instructions.left > MAX_PROGRAM_SIZE ||
	    !run(&vm, fde->initial_instructions, address))
		return false;
	vm.initial = vm.rules;
	bool ok = run(&vm, fde->instructions, address);
	*rules = vm.rules;
	return ok;
}
