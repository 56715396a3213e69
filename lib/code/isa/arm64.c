/* arm64.c - decode the control flow and the operands of arm64 instructions.
 *
 * This reads the encoding directly, which is simple. Capstone 4 lacks the later extensions,
 * including calls and returns with pointer authentication.
 */
#include <elf.h>

#include "base/macros.h"
#include "code/isa/isa.h"

enum {
	WIDTH = 4,
	STACK_POINTER = 31,
	LINK_REGISTER = 30,
	PAGE_SHIFT = 12,
	LARGE_FRAME = 1 << PAGE_SHIFT,
	/* A cmp gives the size of a jump table only if it is this close before the jump. */
	MAX_BOUND_DISTANCE = 12 * WIDTH,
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

static uint32_t field(uint32_t word, unsigned int low, unsigned int width)
{
	return word >> low & ((1U << width) - 1);
}

static uint64_t offset(uint32_t word, unsigned int low, unsigned int width, unsigned int shift)
{
	return (uint64_t)kp_sign_extend(field(word, low, width), width) << shift;
}

static bool is(uint32_t word, uint32_t mask, uint32_t pattern)
{
	return (word & mask) == pattern;
}

static void set(struct kp_instruction *instruction, enum kp_flow flow, enum kp_operand operand,
		uint64_t target)
{
	instruction->flow = flow;
	instruction->operand = operand;
	instruction->target = target;
}

static void decode_indirect(const struct state *state, uint32_t word, uint64_t address,
			    struct kp_instruction *instruction)
{
	static const enum kp_flow flows[] = { KP_FLOW_JUMP, KP_FLOW_CALL, KP_FLOW_RETURN };
	const struct value *through = &state->registers[field(word, 5, 5)];
	instruction->flow = flows[KP_MIN(field(word, 21, 3), 2U)];
	if (instruction->flow != KP_FLOW_RETURN && through->kind == LOADED)
		set(instruction, instruction->flow, KP_OPERAND_MEMORY, through->number);
	if (instruction->flow == KP_FLOW_JUMP &&
	    (through->kind == TABLE_TARGET || through->kind == TABLE_ENTRY)) {
		instruction->table = through->table;
		instruction->table.count =
			address - state->bound_at <= MAX_BOUND_DISTANCE ? state->bound + 1 : 0;
	}
}

/* False if the instruction is not a branch, trap or hint. */
static bool decode_control(const struct state *state, uint32_t word, uint64_t address,
			   struct kp_instruction *instruction)
{
	if (is(word, 0x7c000000, 0x14000000)) /* b, bl */
		set(instruction, word >> 31 ? KP_FLOW_CALL : KP_FLOW_JUMP, KP_OPERAND_CODE,
		    address + offset(word, 0, 26, 2));
	else if (is(word, 0xff000000, 0x54000000) ||
		 is(word, 0x7e000000, 0x34000000)) /* b.cc, cbz */
		set(instruction, KP_FLOW_BRANCH, KP_OPERAND_CODE, address + offset(word, 5, 19, 2));
	else if (is(word, 0x7e000000, 0x36000000)) /* tbz */
		set(instruction, KP_FLOW_BRANCH, KP_OPERAND_CODE, address + offset(word, 5, 14, 2));
	else if (is(word, 0xfe1f0000, 0xd61f0000)) /* br, blr, ret */
		decode_indirect(state, word, address, instruction);
	else if (word == 0xd503201f)
		instruction->flow = KP_FLOW_NOP;
	else if (word == 0 || word == 0xd4d4d4d4) /* lld's padding */
		instruction->flow = KP_FLOW_FILLER;
	else if (is(word, 0xffe0001f, 0xd4200000) || word <= UINT16_MAX) /* brk, udf */
		instruction->flow = KP_FLOW_TRAP;
	else if (is(word, 0x1a000000, 0x02000000) || is(word, 0x9e000000, 0)) /* unallocated */
		instruction->flow = KP_FLOW_INVALID;
	else
		return is(word, 0xfffff01f, 0xd503201f);
	return true;
}

static uint64_t immediate(uint32_t word)
{
	return (uint64_t)field(word, 10, 12) << (field(word, 22, 1) * PAGE_SHIFT);
}

static int32_t stack_growth(uint32_t word)
{
	if (is(word, 0xbf8003ff, 0x910003ff)) /* add or sub sp, sp, #n */
		return field(word, 30, 1) ? (int32_t)immediate(word) : -(int32_t)immediate(word);
	if (is(word, 0xbfe003ff, 0x8b2003ff)) /* add or sub sp, sp, xN: a large frame */
		return field(word, 30, 1) ? LARGE_FRAME : -LARGE_FRAME;
	if (field(word, 5, 5) != STACK_POINTER)
		return 0;
	if (is(word, 0x3a800000, 0x28800000)) { /* stp or ldp with writeback */
		unsigned int scale =
			2 + (field(word, 26, 1) ? field(word, 30, 2) : field(word, 31, 1));
		return -(int32_t)offset(word, 15, 7, scale);
	}
	return is(word, 0x3b200400, 0x38000400) ? -(int32_t)offset(word, 12, 9, 0)
						: 0; /* str, ldr */
}

/* Every compiler computes the target of a switch as base + (entry << shift). */
static struct value add_entry(const struct value *base, const struct value *entry, uint32_t word)
{
	if (base->kind != CONSTANT || entry->kind != TABLE_ENTRY)
		return (struct value){ .kind = UNKNOWN };
	bool extends = field(word, 21, 1);
	struct value sum = { .kind = TABLE_TARGET, .table = entry->table };
	sum.table.base = base->number;
	sum.table.shift = (uint8_t)field(word, 10, 3);
	sum.table.is_signed |= extends && field(word, 15, 1);
	return sum;
}

/* Returns the value that the instruction leaves in its first register. */
static struct value evaluate(const struct state *state, uint32_t word, uint64_t address,
			     struct kp_instruction *instruction)
{
	const struct value *first = &state->registers[field(word, 5, 5)];
	const struct value *second = &state->registers[field(word, 16, 5)];
	struct value result = { .kind = CONSTANT };
	if (is(word, 0x1f000000, 0x10000000)) { /* adr, adrp */
		uint64_t distance = offset(word, 5, 19, 2) | field(word, 29, 2);
		bool page = word >> 31;
		result.number = page ? ((address >> PAGE_SHIFT) + distance) << PAGE_SHIFT
				     : address + distance;
		set(instruction, KP_FLOW_NEXT, page ? KP_OPERAND_NONE : KP_OPERAND_ADDRESS,
		    result.number);
	} else if (is(word, 0x3b000000, 0x18000000)) { /* ldr from a literal */
		set(instruction, KP_FLOW_NEXT, KP_OPERAND_MEMORY, address + offset(word, 5, 19, 2));
		result.kind = UNKNOWN;
	} else if (is(word, 0xff000000, 0x8b000000)) { /* add, register */
		result = first->kind == CONSTANT ? add_entry(first, second, word)
						 : add_entry(second, first, word);
	} else if (first->kind == CONSTANT &&
		   is(word, 0xff800000, 0x91000000)) { /* add, immediate */
		result.number = first->number + immediate(word);
		set(instruction, KP_FLOW_NEXT, KP_OPERAND_ADDRESS, result.number);
	} else if (first->kind == CONSTANT &&
		   is(word, 0xffc00000, 0xf9400000)) { /* ldr x, [x, #n] */
		result.kind = LOADED;
		result.number = first->number + 8 * (uint64_t)field(word, 10, 12);
		set(instruction, KP_FLOW_NEXT, KP_OPERAND_MEMORY, result.number);
	} else if (first->kind == CONSTANT && is(word, 0x3f200c00, 0x38200800)) { /* ldr, indexed */
		result.kind = TABLE_ENTRY;
		result.table = (struct kp_jump_table){ .address = first->number,
						       .width = (uint8_t)(1U << field(word, 30, 2)),
						       .is_signed = field(word, 23, 1) };
	} else {
		result.kind = UNKNOWN;
	}
	return result;
}

/* Stores and vector instructions leave the general registers alone. */
static bool writes_first_register(uint32_t word)
{
	if (is(word, 0x0a000000, 0x08000000))
		return !field(word, 26, 1) &&
		       (field(word, 22, 1) || is(word, 0x38800000, 0x38800000));
	return !is(word, 0x0e000000, 0x0e000000);
}

static void decode(void *context, const struct kp_capstone *capstone, const struct kp_code *code,
		   struct kp_instruction *instruction)
{
	(void)capstone;
	struct state *state = context;
	if (code->size < WIDTH || code->address % WIDTH) {
		instruction->size = 1;
		instruction->flow = code->bytes[0] ? KP_FLOW_INVALID : KP_FLOW_FILLER;
		return;
	}
	uint32_t word;
	memcpy(&word, code->bytes, sizeof word);
	instruction->size = WIDTH;
	if (decode_control(state, word, code->address, instruction))
		return;

	instruction->stack = stack_growth(word);
	/* msr daifclr, #n; msr daif, x */
	instruction->enables_irqs =
		is(word, 0xfffff0ff, 0xd50340ff) || is(word, 0xffffffe0, 0xd51b4220);
	if (is(word, 0x7f80001f, 0x7100001f)) { /* cmp, immediate */
		state->bound = (uint32_t)immediate(word);
		state->bound_at = code->address;
	}
	struct value result = evaluate(state, word, code->address, instruction);
	if (writes_first_register(word) && field(word, 0, 5) != STACK_POINTER)
		state->registers[field(word, 0, 5)] = result;
}

/* Every instruction is aligned, so the scan decodes each one and has no false matches. */
static bool scan(const struct kp_code *code, const struct kp_address_bitmap *bitmap,
		 kp_xrefs *found)
{
	static const enum kp_xref_kind kinds[] = {
		[KP_FLOW_NEXT] = KP_XREF_ADDRESS,
		[KP_FLOW_CALL] = KP_XREF_CALL,
		[KP_FLOW_BRANCH] = KP_XREF_BRANCH,
		[KP_FLOW_JUMP] = KP_XREF_JUMP,
	};
	struct state state = { 0 };
	for (struct kp_code rest = *code; rest.size;) {
		struct kp_instruction instruction = { 0 };
		decode(&state, NULL, &rest, &instruction);
		if ((instruction.operand == KP_OPERAND_CODE ||
		     instruction.operand == KP_OPERAND_ADDRESS) &&
		    kp_address_bitmap_has(bitmap, instruction.target) &&
		    !kp_vec_push(found, (struct kp_xref){ instruction.target, rest.address,
							  kinds[instruction.flow] }))
			return false;
		rest.bytes += instruction.size;
		rest.address += instruction.size;
		rest.size -= instruction.size;
	}
	return true;
}

const struct kp_isa kp_arm64 = {
	.machine = EM_AARCH64,
	.architecture = CS_ARCH_ARM64,
	.mode = CS_MODE_ARM,
	.alignment = WIDTH,
	.convention = { .arguments = KP_REGISTER_RANGE(0, 8) | KP_REGISTER_RANGE(18, 18) |
				     KP_REGISTER_RANGE(LINK_REGISTER, LINK_REGISTER),
			.preserved = KP_REGISTER_RANGE(19, LINK_REGISTER),
			.saved_to_call = KP_REGISTER_RANGE(LINK_REGISTER, LINK_REGISTER) },
	.state_size = sizeof(struct state),
	.restart_size = sizeof(struct state),
	.decode = decode,
	.usage = kp_arm64_reg_usage,
	.scan = scan,
	.format = kp_capstone_format,
};
