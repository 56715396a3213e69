#include "code/unwind/cfi.h"

#include <dwarf.h>

enum {
	MOST_REMEMBERED = 8,
	LONGEST_PROGRAM = 128 << 10, /* it is run for each address that is on a stack */
	PRIMARY_MASK = 0xc0,         /* of the operations that have an operand in their low bits */
};

struct machine {
	const uint8_t *base;
	const struct kp_fde *record;
	struct kp_cursor in;
	uint64_t location;
	struct kp_cfi_rules rules, initial, remembered[MOST_REMEMBERED];
	size_t depth;
};

static uint64_t next_number(struct machine *machine)
{
	return kp_cursor_varint(&machine->in);
}

/* Offsets wrap as unsigned numbers, and are checked when they are stored. */
static uint64_t next_signed(struct machine *machine)
{
	return (uint64_t)kp_cursor_signed_varint(&machine->in);
}

static uint64_t factored(const struct machine *machine, uint64_t number)
{
	return number * (uint64_t)machine->record->data_factor;
}

static uint64_t next_expression(struct machine *machine)
{
	uint64_t place = (uint64_t)(machine->in.at - machine->base);
	kp_cursor_take(&machine->in, next_number(machine));
	return place;
}

static struct kp_cfi_rule make_rule(enum kp_cfi_rule_kind kind, uint64_t source, uint64_t offset)
{
	if (source >= KP_UNWOUND_REGISTERS || (int64_t)offset != (int32_t)offset)
		return (struct kp_cfi_rule){ .kind = KP_RULE_UNDEFINED };
	return (struct kp_cfi_rule){ (uint8_t)kind, 0, (uint8_t)source, (int32_t)offset };
}

/* Vector registers are saved too, but no rule that finds a caller depends on them. */
static void set_rule(struct machine *machine, uint64_t target, struct kp_cfi_rule rule)
{
	rule.target = (uint8_t)target;
	if (target < KP_UNWOUND_REGISTERS)
		machine->rules.of[target] = rule;
}

static void restore(struct machine *machine, uint64_t target)
{
	if (target < KP_UNWOUND_REGISTERS)
		machine->rules.of[target] = machine->initial.of[target];
}

static struct kp_cfi_rule read_rule(struct machine *machine, uint8_t operation)
{
	switch (operation) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		return make_rule(KP_RULE_SAVED, 0, factored(machine, next_number(machine)));
	case DW_CFA_offset_extended_sf:
		return make_rule(KP_RULE_SAVED, 0, factored(machine, next_signed(machine)));
	case DW_CFA_GNU_negative_offset_extended:
		return make_rule(KP_RULE_SAVED, 0, -factored(machine, next_number(machine)));
	case DW_CFA_val_offset:
		return make_rule(KP_RULE_VALUE, 0, factored(machine, next_number(machine)));
	case DW_CFA_val_offset_sf:
		return make_rule(KP_RULE_VALUE, 0, factored(machine, next_signed(machine)));
	case DW_CFA_register:
		return make_rule(KP_RULE_REGISTER, next_number(machine), 0);
	case DW_CFA_expression:
		return make_rule(KP_RULE_SAVED_AT_EXPRESSION, 0, next_expression(machine));
	case DW_CFA_val_expression:
		return make_rule(KP_RULE_EXPRESSION, 0, next_expression(machine));
	case DW_CFA_same_value:
		return make_rule(KP_RULE_SAME, 0, 0);
	default:
		machine->in.failed |= operation != DW_CFA_undefined;
		return make_rule(KP_RULE_UNDEFINED, 0, 0);
	}
}

static void define_frame(struct machine *machine, uint8_t operation)
{
	struct kp_cfi_rule *frame = &machine->rules.frame;
	uint64_t source = frame->source;
	uint64_t offset = (uint64_t)frame->offset;
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
	    operation == DW_CFA_def_cfa_register)
		source = next_number(machine);
	else
		machine->in.failed |= frame->kind != KP_RULE_REGISTER;

	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		offset = next_number(machine);
	else if (operation != DW_CFA_def_cfa_register)
		offset = factored(machine, next_signed(machine));
	else
		machine->in.failed |= frame->kind != KP_RULE_REGISTER;
	*frame = make_rule(KP_RULE_REGISTER, source, offset);
}

static void advance(struct machine *machine, uint64_t steps)
{
	machine->location += steps * machine->record->code_factor;
}

static void execute(struct machine *machine, uint8_t byte)
{
	uint8_t operation = byte & PRIMARY_MASK ?: byte;
	uint64_t operand = byte & (uint8_t)~PRIMARY_MASK;
	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* return addresses lose their signature in any case */
		break;
	case DW_CFA_GNU_args_size:
		next_number(machine);
		break;
	case DW_CFA_advance_loc:
		advance(machine, operand);
		break;
	case DW_CFA_advance_loc1:
		advance(machine, kp_cursor_u8(&machine->in));
		break;
	case DW_CFA_advance_loc2:
		advance(machine, kp_cursor_u16(&machine->in));
		break;
	case DW_CFA_advance_loc4:
		advance(machine, kp_cursor_u32(&machine->in));
		break;
	case DW_CFA_restore:
		restore(machine, operand);
		break;
	case DW_CFA_restore_extended:
		restore(machine, next_number(machine));
		break;
	case DW_CFA_remember_state:
		machine->in.failed |= machine->depth == MOST_REMEMBERED;
		machine->remembered[machine->depth++ % MOST_REMEMBERED] = machine->rules;
		break;
	case DW_CFA_restore_state:
		machine->in.failed |= !machine->depth;
		if (machine->depth)
			machine->rules = machine->remembered[--machine->depth];
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_frame(machine, operation);
		break;
	case DW_CFA_def_cfa_expression:
		machine->rules.frame = make_rule(KP_RULE_EXPRESSION, 0, next_expression(machine));
		break;
	default:
		if (operation != DW_CFA_offset)
			operand = next_number(machine);
		set_rule(machine, operand, read_rule(machine, operation));
	}
}

static bool run(struct machine *machine, struct kp_cursor program, uint64_t address)
{
	for (machine->in = program;
	     machine->in.left && !machine->in.failed && machine->location <= address;)
		execute(machine, kp_cursor_u8(&machine->in));
	return !machine->in.failed;
}

bool kp_cfi_rules_at(const struct kp_fde *record, const uint8_t *base, uint64_t address,
		     struct kp_cfi_rules *rules)
{
	struct machine machine = {
		.base = base,
		.record = record,
		.location = record->code.start,
		.rules = { .frame.kind = KP_RULE_UNDEFINED,
			   .return_register = (uint8_t)record->return_register,
			   .signal_frame = record->signal_frame },
	};
	if (record->return_register >= KP_UNWOUND_REGISTERS ||
	    record->program.left > LONGEST_PROGRAM ||
	    !run(&machine, record->common_program, address))
		return false;
	machine.initial = machine.rules;
	bool sound = run(&machine, record->program, address);
	*rules = machine.rules;
	return sound;
}
