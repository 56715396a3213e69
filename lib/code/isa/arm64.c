/* arm64.c - decode the control flow and the operands of arm64 instructions.
 *
 * This reads the encoding directly, which is simple. Capstone 4 lacks the later extensions,
 * including calls and returns with pointer authentication.
 */
#include <elf.h>

#include "code/isa/arm64_encoding.h"
#include "code/isa/isa.h"

enum {
	LARGE_FRAME = 1 << KP_ARM64_PAGE_SHIFT,
	/* A cmp gives the size of a jump table only if it is this close before the jump. */
	MAX_BOUND_DISTANCE = 12 * KP_ARM64_WIDTH,
};

/* The known value of a register, while an address or a jump table target is computed. */
struct value {
	enum {
		UNKNOWN,
		CONSTANT,
		LOADED,
		TABLE_ENTRY,
		TABLE_TARGET
	} kind;
	uint64_t number; /* the constant, or the address that it was loaded from */
	struct kp_jump_table table;
};

struct state {
	struct value registers[32];
	uint32_t bound;
	uint64_t bound_at;
};

static void set(struct kp_instruction *instruction, enum kp_flow flow, enum kp_operand operand,
		uint64_t target)
{
	instruction->flow = flow;
	instruction->operand = operand;
	instruction->target = target;
}

static void resolve_indirect(const struct state *state, uint32_t word, uint64_t address,
			     struct kp_instruction *instruction)
{
	const struct value *through = &state->registers[kp_bits(word, 5, 5)];
	if (through->kind == LOADED)
		set(instruction, instruction->flow, KP_OPERAND_MEMORY, through->number);
	if (instruction->flow == KP_FLOW_JUMP &&
	    (through->kind == TABLE_TARGET || through->kind == TABLE_ENTRY)) {
		instruction->table = through->table;
		instruction->table.count =
			address - state->bound_at <= MAX_BOUND_DISTANCE ? state->bound + 1 : 0;
	}
}

static int32_t stack_growth(uint32_t word)
{
	if (kp_matches(word, 0xbf8003ff, 0x910003ff)) /* add or sub sp, sp, #n */
		return kp_bits(word, 30, 1) ? (int32_t)kp_arm64_immediate(word)
					    : -(int32_t)kp_arm64_immediate(word);
	if (kp_matches(word, 0xbfe003ff, 0x8b2003ff)) /* add or sub sp, sp, xN: a large frame */
		return kp_bits(word, 30, 1) ? LARGE_FRAME : -LARGE_FRAME;
	if (kp_bits(word, 5, 5) != KP_ARM64_SP)
		return 0;
	if (kp_matches(word, 0x3a800000, 0x28800000)) { /* stp or ldp with writeback */
		unsigned int scale =
			2 + (kp_bits(word, 26, 1) ? kp_bits(word, 30, 2) : kp_bits(word, 31, 1));
		return -(int32_t)kp_arm64_offset(word, 15, 7, scale);
	}
	return kp_matches(word, 0x3b200400, 0x38000400) ? -(int32_t)kp_arm64_offset(word, 12, 9, 0)
							: 0; /* str, ldr */
}

/* Every compiler computes the target of a switch as base + (entry << shift). */
static struct value add_entry(const struct value *base, const struct value *entry, uint32_t word)
{
	if (base->kind != CONSTANT || entry->kind != TABLE_ENTRY)
		return (struct value){ .kind = UNKNOWN };
	bool extends = kp_bits(word, 21, 1);
	struct value sum = { .kind = TABLE_TARGET, .table = entry->table };
	sum.table.base = base->number;
	sum.table.shift = (uint8_t)kp_bits(word, 10, 3);
	sum.table.is_signed |= extends && kp_bits(word, 15, 1);
	return sum;
}

/* Returns the value that the instruction leaves in its first register. */
static struct value evaluate(const struct state *state, uint32_t word, uint64_t address,
			     struct kp_instruction *instruction)
{
	const struct value *first = &state->registers[kp_bits(word, 5, 5)];
	const struct value *second = &state->registers[kp_bits(word, 16, 5)];
	struct value result = { .kind = CONSTANT };
	if (kp_arm64_is_adr(word)) {
		bool page = word >> 31;
		result.number = kp_arm64_adr_target(word, address);
		set(instruction, KP_FLOW_NEXT, page ? KP_OPERAND_NONE : KP_OPERAND_ADDRESS,
		    result.number);
	} else if (kp_matches(word, 0x3b000000, 0x18000000)) { /* ldr from a literal */
		set(instruction, KP_FLOW_NEXT, KP_OPERAND_MEMORY,
		    address + kp_arm64_offset(word, 5, 19, 2));
		result.kind = UNKNOWN;
	} else if (kp_matches(word, 0xff000000, 0x8b000000)) { /* add, register */
		result = first->kind == CONSTANT ? add_entry(first, second, word)
						 : add_entry(second, first, word);
	} else if (first->kind == CONSTANT &&
		   kp_matches(word, 0xff800000, 0x91000000)) { /* add, immediate */
		result.number = first->number + kp_arm64_immediate(word);
		set(instruction, KP_FLOW_NEXT, KP_OPERAND_ADDRESS, result.number);
	} else if (first->kind == CONSTANT &&
		   kp_matches(word, 0xffc00000, 0xf9400000)) { /* ldr x, [x, #n] */
		result.kind = LOADED;
		result.number = first->number + 8 * (uint64_t)kp_bits(word, 10, 12);
		set(instruction, KP_FLOW_NEXT, KP_OPERAND_MEMORY, result.number);
	} else if (first->kind == CONSTANT &&
		   kp_matches(word, 0x3f200c00, 0x38200800)) { /* ldr, indexed */
		result.kind = TABLE_ENTRY;
		result.table =
			(struct kp_jump_table){ .address = first->number,
						.width = (uint8_t)(1U << kp_bits(word, 30, 2)),
						.is_signed = kp_bits(word, 23, 1) };
	} else {
		result.kind = UNKNOWN;
	}
	return result;
}

static void decode(void *context, const struct kp_capstone *capstone, const struct kp_code *code,
		   struct kp_instruction *instruction)
{
	(void)capstone;
	struct state *state = context;
	if (code->size < KP_ARM64_WIDTH || code->address % KP_ARM64_WIDTH) {
		instruction->size = 1;
		instruction->flow = code->bytes[0] ? KP_FLOW_INVALID : KP_FLOW_FILLER;
		return;
	}
	uint32_t word;
	memcpy(&word, code->bytes, sizeof word);
	instruction->size = KP_ARM64_WIDTH;
	if (kp_arm64_decode_control(word, code->address, instruction)) {
		bool leaves =
			instruction->flow == KP_FLOW_CALL || instruction->flow == KP_FLOW_JUMP;
		if (leaves && instruction->operand == KP_OPERAND_NONE)
			resolve_indirect(state, word, code->address, instruction);
		return;
	}

	instruction->stack = stack_growth(word);
	/* msr daifclr, #n; msr daif, x */
	instruction->enables_irqs = kp_matches(word, 0xfffff0ff, 0xd50340ff) ||
				    kp_matches(word, 0xffffffe0, 0xd51b4220);
	if (kp_matches(word, 0x7f80001f, 0x7100001f)) { /* cmp, immediate */
		state->bound = (uint32_t)kp_arm64_immediate(word);
		state->bound_at = code->address;
	}
	struct value result = evaluate(state, word, code->address, instruction);
	if (kp_arm64_writes_first_register(word) && kp_bits(word, 0, 5) != KP_ARM64_SP)
		state->registers[kp_bits(word, 0, 5)] = result;
}

const struct kp_isa kp_arm64 = {
	.machine = EM_AARCH64,
	.architecture = CS_ARCH_ARM64,
	.mode = CS_MODE_ARM,
	.alignment = KP_ARM64_WIDTH,
	.convention = { .arguments = KP_REGISTER_RANGE(0, 8) | KP_REGISTER_RANGE(18, 18) |
				     KP_REGISTER_RANGE(KP_ARM64_LINK, KP_ARM64_LINK),
			.preserved = KP_REGISTER_RANGE(19, KP_ARM64_LINK),
			.saved_to_call = KP_REGISTER_RANGE(KP_ARM64_LINK, KP_ARM64_LINK) },
	.state_size = sizeof(struct state),
	.restart_size = sizeof(struct state),
	.decode = decode,
	.usage = kp_arm64_reg_usage,
	.scan = kp_arm64_scan,
	.format = kp_capstone_format,
};
