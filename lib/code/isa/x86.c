/* x86.c - decode the control flow and the operands of x86-64 instructions. */
#include <elf.h>

#include "base/containers/hash.h"
#include "base/macros.h"
#include "code/isa/isa.h"

enum {
	EVEX_PREFIX = 0x62,
	WORD = 8,
	LEAVE_GROWTH = -WORD, /* leave pops a whole frame; only the sign matters */
	CACHE_BITS = 14,
	USAGE_CACHE_BITS = 10,
	CACHED_BYTES = 8,
};

/* A few thousand encodings make up most code, so instructions without an address operand are
 * cached. No encoding is a prefix of another, so a match of the leading bytes is exact. */
struct cached {
	uint64_t bytes;
	int32_t stack;
	uint8_t size, flow;
};

/* A prologue has even fewer encodings. */
struct cached_usage {
	uint64_t bytes;
	struct kp_reg_usage usage;
	uint8_t size;
};

struct state {
	struct cached_usage usages[1 << USAGE_CACHE_BITS];
	struct cached cache[1 << CACHE_BITS];
	uint8_t sizes[1 << CACHE_BITS]; /* of the last instruction that began with the same bytes */
};

static bool is_privileged(unsigned int id)
{
	switch (id) {
	case X86_INS_IN:
	case X86_INS_OUT:
	case X86_INS_INSB:
	case X86_INS_INSW:
	case X86_INS_INSD:
	case X86_INS_OUTSB:
	case X86_INS_OUTSW:
	case X86_INS_OUTSD:
	case X86_INS_CLI:
	case X86_INS_STI:
	case X86_INS_IRET:
	case X86_INS_IRETD:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_LJMP:
	case X86_INS_LCALL:
	case X86_INS_XLATB:
	case X86_INS_INT1:
		return true;
	default:
		return false;
	}
}

static enum kp_flow flow_of(const cs_insn *decoded, bool privileged)
{
	switch (decoded->id) {
	case X86_INS_NOP:
		return KP_FLOW_NOP;
	case X86_INS_CALL:
		return KP_FLOW_CALL;
	case X86_INS_JMP:
		return KP_FLOW_JUMP;
	case X86_INS_RET:
	case X86_INS_IRETQ:
	case X86_INS_SYSRET:
		return KP_FLOW_RETURN;
	case X86_INS_UD2:
		return KP_FLOW_TRAP;
	case X86_INS_HLT:
		return privileged ? KP_FLOW_NEXT : KP_FLOW_TRAP;
	case X86_INS_INT3:
		return KP_FLOW_FILLER;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return KP_FLOW_BRANCH;
	default:
		if (is_privileged(decoded->id))
			return privileged ? KP_FLOW_NEXT : KP_FLOW_INVALID;
		bool jumps = memchr(decoded->detail->groups, X86_GRP_JUMP,
				    decoded->detail->groups_count);
		return jumps ? KP_FLOW_BRANCH : KP_FLOW_NEXT;
	}
}

static int32_t stack_growth(const cs_insn *decoded)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;
	bool moves_stack = operands[0].type == X86_OP_REG && operands[0].reg == X86_REG_RSP;
	int32_t amount = operands[1].type == X86_OP_IMM ? (int32_t)operands[1].imm : 0;
	switch (decoded->id) {
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		return WORD;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		return -WORD;
	case X86_INS_LEAVE:
		return LEAVE_GROWTH;
	case X86_INS_SUB:
		return moves_stack ? amount : 0;
	case X86_INS_ADD:
		return moves_stack && amount != INT32_MIN ? -amount : 0;
	default:
		return 0;
	}
}

static void set_target(struct kp_instruction *instruction, enum kp_operand operand, uint64_t target)
{
	instruction->operand = operand;
	instruction->target = target;
}

static struct kp_jump_table table_of_offsets(uint64_t address)
{
	return (struct kp_jump_table){
		.address = address, .base = address, .width = 4, .is_signed = true
	};
}

/* A switch reads offsets from a table whose address lea takes, or absolute addresses from a table
 * at a fixed address. The caller must check that a table is really there. */
static void read_memory_operand(const cs_insn *decoded, const x86_op_mem *memory, bool fixed,
				struct kp_instruction *instruction)
{
	uint64_t address = (uint64_t)memory->disp;
	if (memory->base == X86_REG_RIP) {
		address += decoded->address + decoded->size;
		set_target(instruction,
			   decoded->id == X86_INS_LEA ? KP_OPERAND_ADDRESS : KP_OPERAND_MEMORY,
			   address);
		if (decoded->id == X86_INS_LEA)
			instruction->table = table_of_offsets(address);
	} else if (fixed && memory->base == X86_REG_INVALID && memory->segment == X86_REG_INVALID) {
		set_target(instruction, KP_OPERAND_MEMORY, address);
		if (memory->scale == WORD)
			instruction->table =
				(struct kp_jump_table){ .address = address, .width = WORD };
	}
}

static void read_operands(const cs_insn *decoded, const struct kp_image *image,
			  struct kp_instruction *instruction)
{
	const cs_x86 *detail = &decoded->detail->x86;
	for (const cs_x86_op *operand = detail->operands;
	     operand < detail->operands + detail->op_count; operand++) {
		uint64_t value = (uint64_t)operand->imm;
		if (operand->type == X86_OP_MEM)
			read_memory_operand(decoded, &operand->mem, image->non_pie, instruction);
		else if (operand->type != X86_OP_IMM || instruction->flow == KP_FLOW_RETURN)
			continue;
		else if (instruction->flow != KP_FLOW_NEXT)
			set_target(instruction, KP_OPERAND_CODE, value);
		else if (image->non_pie &&
			 (decoded->id == X86_INS_MOV || decoded->id == X86_INS_PUSH) &&
			 kp_image_at(image, value).left)
			set_target(instruction, KP_OPERAND_ADDRESS, value);
		else if (decoded->id == X86_INS_PUSH)
			set_target(instruction, KP_OPERAND_PUSHED, value);
	}
}

static bool is_ud0_or_ud1(const struct kp_code *code)
{
	size_t at = code->bytes[0] == 0x67; /* the address-size prefix that sanitizers add */
	return code->size > at + 1 && code->bytes[at] == 0x0f &&
	       (code->bytes[at + 1] == 0xb9 || code->bytes[at + 1] == 0xff);
}

/* libopcodes gives the length where capstone cannot. Capstone 4 lacks much of AVX-512 and gets some
 * of its lengths wrong; all versions get ud0 and ud1 wrong. None of these is a jump. */
static void decode_uncached(const struct kp_capstone *capstone, const struct kp_code *code,
			    struct kp_instruction *instruction)
{
	bool traps = is_ud0_or_ud1(code);
	const cs_insn *decoded =
		traps || code->bytes[0] == EVEX_PREFIX ? NULL : kp_capstone_decode(capstone, code);
	if (!decoded) {
		size_t length = kp_x86_length(code);
		instruction->size = (uint8_t)(length ?: 1);
		instruction->flow = !length ? KP_FLOW_INVALID : traps ? KP_FLOW_TRAP : KP_FLOW_NEXT;
		return;
	}
	instruction->size = (uint8_t)decoded->size;
	instruction->flow = flow_of(decoded, code->image->is_kernel);
	instruction->stack = stack_growth(decoded);
	instruction->enables_irqs = decoded->id == X86_INS_STI || decoded->id == X86_INS_POPFQ;
	if (instruction->flow != KP_FLOW_NOP && instruction->flow != KP_FLOW_INVALID)
		read_operands(decoded, code->image, instruction);
}

size_t kp_x86_entry_marker(const struct kp_code *code)
{
	static const uint8_t ftrace_nop[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	/* The first is of older kernels. */
	static const uint8_t sealed_endbr[][4] = { { 0x66, 0x0f, 0x1f, 0x00 },
						   { 0x0f, 0x1f, 0x40, 0xd6 } };
	if (!code->image->is_kernel)
		return 0;
	/* The same nop used as padding would end at an aligned address. */
	if (code->size >= sizeof ftrace_nop && (code->address + sizeof ftrace_nop) % 8 != 0 &&
	    memcmp(code->bytes, ftrace_nop, sizeof ftrace_nop) == 0)
		return sizeof ftrace_nop;
	for (size_t i = 0; i < KP_COUNT(sealed_endbr) && code->size >= sizeof *sealed_endbr; i++) {
		if (memcmp(code->bytes, sealed_endbr[i], sizeof *sealed_endbr) == 0)
			return sizeof *sealed_endbr;
	}
	return 0;
}

/* True for a syscall just after a load of the number of exit, exit_group or rt_sigreturn. */
static bool is_noreturn_syscall(const struct kp_code *code)
{
	if (code->size < 2 || code->bytes[0] != 0x0f || code->bytes[1] != 0x05)
		return false;
	/* A two-byte instruction that zeroes the exit status may come between. */
	for (uint64_t back = 5; back <= 7; back += 2) {
		struct kp_cursor before = kp_image_at(code->image, code->address - back);
		uint8_t to_eax = kp_cursor_u8(&before);
		uint32_t number = kp_cursor_u32(&before);
		if ((to_eax == 0xb8 || to_eax == 0xc0) &&
		    (number == 60 || number == 231 || number == 15))
			return true;
	}
	return false;
}

/* The common instructions that end with a displacement. They are simple, but have operands and so
 * cannot be cached. The bytes are in little-endian order. */
static const struct relative_form {
	uint32_t mask, bytes;
	uint8_t size, displacement_size;
	enum kp_flow flow;
	enum kp_operand operand;
} relative_forms[] = {
	{ 0xf0, 0x70, 2, 1, KP_FLOW_BRANCH, KP_OPERAND_CODE },
	{ 0xff, 0xe8, 5, 4, KP_FLOW_CALL, KP_OPERAND_CODE },
	{ 0xf0ff, 0x800f, 6, 4, KP_FLOW_BRANCH, KP_OPERAND_CODE },
	{ 0xff, 0xe9, 5, 4, KP_FLOW_JUMP, KP_OPERAND_CODE },
	{ 0xff, 0xeb, 2, 1, KP_FLOW_JUMP, KP_OPERAND_CODE },
	{ 0xffff, 0x25ff, 6, 4, KP_FLOW_JUMP, KP_OPERAND_MEMORY },
	{ 0xc7fffb, 0x058d48, 7, 4, KP_FLOW_NEXT, KP_OPERAND_ADDRESS }, /* lea */
	{ 0xc7fdfb, 0x058948, 7, 4, KP_FLOW_NEXT, KP_OPERAND_MEMORY },  /* mov */
};

/* `word` is the first eight bytes of the code. */
static bool decode_relative(const struct kp_code *code, uint64_t word,
			    struct kp_instruction *instruction)
{
	const struct relative_form *form = relative_forms;
	while ((word & form->mask) != form->bytes) {
		if (++form == relative_forms + KP_COUNT(relative_forms))
			return false;
	}
	uint64_t operand = word >> 8 * (form->size - form->displacement_size);
	int32_t displacement = form->displacement_size == 1 ? (int8_t)operand : (int32_t)operand;
	instruction->size = form->size;
	instruction->flow = form->flow;
	set_target(instruction, form->operand, code->address + form->size + (uint64_t)displacement);
	if (form->operand == KP_OPERAND_ADDRESS)
		instruction->table = table_of_offsets(instruction->target);
	return true;
}

/* The push of a PLT stub. */
static bool decode_push(const struct kp_code *code, uint64_t word,
			struct kp_instruction *instruction)
{
	int32_t number = (int32_t)(word >> 8);
	if ((uint8_t)word != 0x68 || number < 0 ||
	    (code->image->non_pie && kp_image_at(code->image, (uint64_t)number).left))
		return false;
	instruction->size = 5;
	instruction->stack = WORD;
	set_target(instruction, KP_OPERAND_PUSHED, (uint64_t)number);
	return true;
}

static uint64_t first_bytes(uint64_t word, size_t count)
{
	return count < sizeof word ? word & ((UINT64_C(1) << 8 * count) - 1) : word;
}

static size_t cache_index(uint64_t bytes)
{
	return kp_hash_mix(0, bytes) >> (64 - CACHE_BITS);
}

static void decode(void *context, const struct kp_capstone *capstone, const struct kp_code *code,
		   struct kp_instruction *instruction)
{
	struct state *state = context;
	/* Zero bytes decode as an add, but are padding, and there may be an odd number of them. */
	if (code->bytes[0] == 0 &&
	    (code->size == 1 || code->bytes[1] == 0 || (code->address + 1) % 16 == 0)) {
		*instruction = (struct kp_instruction){ .size = 1, .flow = KP_FLOW_FILLER };
		return;
	}
	if (is_noreturn_syscall(code)) {
		*instruction = (struct kp_instruction){ .size = 2, .flow = KP_FLOW_TRAP };
		return;
	}
	size_t marker_size = kp_x86_entry_marker(code);
	if (marker_size) {
		instruction->size = (uint8_t)marker_size;
		return;
	}
	if (code->size < CACHED_BYTES) {
		decode_uncached(capstone, code, instruction);
		return;
	}
	uint64_t word;
	memcpy(&word, code->bytes, sizeof word);
	uint8_t *likely_size = &state->sizes[cache_index(first_bytes(word, 3))];
	const struct cached *cached = &state->cache[cache_index(first_bytes(word, *likely_size))];
	if (cached->size && cached->bytes == first_bytes(word, cached->size)) {
		*instruction = (struct kp_instruction){ .size = cached->size,
							.flow = cached->flow,
							.stack = cached->stack };
		return;
	}
	if (decode_relative(code, word, instruction) || decode_push(code, word, instruction))
		return;
	decode_uncached(capstone, code, instruction);
	if (instruction->operand == KP_OPERAND_NONE && instruction->size <= CACHED_BYTES &&
	    instruction->flow != KP_FLOW_INVALID && !instruction->enables_irqs) {
		uint64_t bytes = first_bytes(word, instruction->size);
		state->cache[cache_index(bytes)] =
			(struct cached){ bytes, instruction->stack, instruction->size,
					 (uint8_t)instruction->flow };
		*likely_size = instruction->size;
	}
}

static void find_usage(void *context, const struct kp_capstone *capstone,
		       const struct kp_code *code, struct kp_reg_usage *usage)
{
	/* Whether a nop marks the entry of a kernel function depends on its address. */
	if (code->size > CACHED_BYTES || code->image->is_kernel) {
		kp_x86_reg_usage(capstone, code, usage);
		return;
	}
	struct state *state = context;
	uint64_t bytes = 0;
	memcpy(&bytes, code->bytes, code->size);
	struct cached_usage *cached = &state->usages[cache_index(bytes) % (1 << USAGE_CACHE_BITS)];
	if (cached->size != code->size || cached->bytes != bytes) {
		*cached = (struct cached_usage){ bytes, .size = (uint8_t)code->size };
		kp_x86_reg_usage(capstone, code, &cached->usage);
	}
	*usage = cached->usage;
}

static bool format(const struct kp_capstone *capstone, const struct kp_code *code,
		   struct kp_insn_text *text)
{
	return (code->bytes[0] == EVEX_PREFIX && kp_x86_format(code, text)) ||
	       kp_capstone_format(capstone, code, text) || kp_x86_format(code, text);
}

const struct kp_isa kp_x86_64 = {
	.machine = EM_X86_64,
	.architecture = CS_ARCH_X86,
	.mode = CS_MODE_64,
	.alignment = 1,
	.convention = { .arguments = KP_RDI | KP_RSI | KP_RDX | KP_RCX | KP_REGISTER_RANGE(8, 9),
			.preserved = KP_RBX | KP_RBP | KP_REGISTER_RANGE(12, 15),
			.stack_to_call = WORD },
	.state_size = sizeof(struct state),
	.decode = decode,
	.usage = find_usage,
	.scan = kp_x86_scan,
	.format = format,
};
