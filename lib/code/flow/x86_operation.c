/* x86_operation.c - the operations of x86-64 and i386 instructions. */
#include "code/flow/operation.h"
#include "code/flow/x86_encoding.h"

/* Register numbers of the encoding. */
enum {
	AX = 0,
	SP = 4,
	BP = 5
};

/* Bits 3 to 5 of an arithmetic opcode, or the reg field if it has an immediate. */
enum {
	ADD = 0,
	AND = 4,
	SUB = 5,
	XOR = 6,
	CMP = 7
};

enum {
	POP = 0x58 /* the opcode, plus a register */
};

struct decoder {
	struct kp_x86_fields fields;
	uint8_t word;
	struct kp_operation operation;
};

static uint8_t dwarf_number(const struct decoder *decoder, uint8_t number)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	if (number == KP_X86_NONE)
		return KP_NO_REGISTER;
	return decoder->word == 8 && number < sizeof first_eight ? first_eight[number] : number;
}

static void add(struct decoder *decoder, enum kp_effect_kind kind, uint8_t target, uint8_t base,
		int64_t offset)
{
	kp_add_effect(&decoder->operation, kind, dwarf_number(decoder, target),
		      dwarf_number(decoder, base), offset);
}

static void clobber(struct decoder *decoder, uint8_t target)
{
	if (target != KP_X86_NONE)
		add(decoder, KP_EFFECT_CLOBBER, target, KP_X86_NONE, 0);
}

/* Adds an effect on a register, if the instruction works on whole words and has a base. */
static void assign(struct decoder *decoder, enum kp_effect_kind kind, uint8_t target, uint8_t base,
		   int64_t offset)
{
	if (decoder->fields.word_sized && target != KP_X86_NONE && base != KP_X86_NONE)
		add(decoder, kind, target, base, offset);
	else
		clobber(decoder, target);
}

static void push(struct decoder *decoder, uint8_t source)
{
	add(decoder, KP_EFFECT_STORE, source, SP, -decoder->word);
	add(decoder, KP_EFFECT_SET, SP, SP, -decoder->word);
}

/* Pops from the address in `from`. */
static void pop(struct decoder *decoder, uint8_t target, uint8_t from)
{
	add(decoder, KP_EFFECT_SET, SP, from, decoder->word);
	if (target != KP_X86_NONE)
		add(decoder, KP_EFFECT_LOAD, target, SP, -decoder->word);
}

static void arithmetic(struct decoder *decoder, unsigned int kind, uint8_t target, uint8_t source)
{
	if (kind == XOR && target == source)
		add(decoder, KP_EFFECT_SET, target, KP_X86_NONE, 0);
	else if (kind == ADD || kind == SUB)
		assign(decoder, kind == ADD ? KP_EFFECT_ADD : KP_EFFECT_SUBTRACT, target, source,
		       0);
	else if (kind != CMP)
		clobber(decoder, target);
}

static void arithmetic_with_immediate(struct decoder *decoder, unsigned int kind, uint8_t target)
{
	int64_t amount = decoder->fields.immediate;
	if (kind == ADD || kind == SUB)
		assign(decoder, KP_EFFECT_SET, target, target, kind == ADD ? amount : -amount);
	else if (kind == AND && amount < 0)
		assign(decoder, KP_EFFECT_ALIGN, target, target, 0);
	else if (kind != CMP)
		clobber(decoder, target);
}

/* The opcodes below 0x40. Those that work on bytes never touch a stack address. */
static void decode_arithmetic(struct decoder *decoder)
{
	const struct kp_x86_fields *fields = &decoder->fields;
	unsigned int kind = fields->opcode >> 3;
	if (fields->opcode % 8 == 1)
		arithmetic(decoder, kind, fields->rm, fields->reg);
	else if (fields->opcode % 8 == 3)
		arithmetic(decoder, kind, fields->reg, fields->rm);
	else if (fields->opcode % 8 == 5)
		arithmetic_with_immediate(decoder, kind, AX);
}

static void move_to_operand(struct decoder *decoder)
{
	const struct kp_x86_fields *fields = &decoder->fields;
	if (fields->base == KP_X86_NONE)
		assign(decoder, KP_EFFECT_SET, fields->rm, fields->reg, 0);
	else
		add(decoder, KP_EFFECT_STORE, fields->word_sized ? fields->reg : KP_X86_NONE,
		    fields->base, fields->displacement);
}

static void move_from_operand(struct decoder *decoder)
{
	const struct kp_x86_fields *fields = &decoder->fields;
	if (fields->base == KP_X86_NONE)
		assign(decoder, KP_EFFECT_SET, fields->reg, fields->rm, 0);
	else
		assign(decoder, KP_EFFECT_LOAD, fields->reg, fields->base, fields->displacement);
}

/* The opcode ff, whose reg field chooses the instruction. */
static void decode_group_5(struct decoder *decoder)
{
	static const uint8_t flows[] = { KP_FLOW_NEXT,    KP_FLOW_NEXT,   KP_FLOW_CALL,
					 KP_FLOW_INVALID, KP_FLOW_JUMP,   KP_FLOW_INVALID,
					 KP_FLOW_NEXT,    KP_FLOW_INVALID };
	unsigned int kind = decoder->fields.reg & 7;
	decoder->operation.flow = flows[kind];
	decoder->operation.jump_register = dwarf_number(decoder, decoder->fields.rm);
	if (kind <= 1) /* inc, dec */
		clobber(decoder, decoder->fields.rm);
	else if (kind == 6)
		push(decoder, decoder->fields.rm);
}

static void decode_effects(struct decoder *decoder)
{
	const struct kp_x86_fields *fields = &decoder->fields;
	switch (fields->opcode) {
	case 0x00 ... 0x3f:
		decode_arithmetic(decoder);
		break;
	case 0x81:
	case 0x83:
		arithmetic_with_immediate(decoder, fields->reg & 7, fields->rm);
		break;
	case 0x50 ... 0x57:
		push(decoder, fields->reg);
		break;
	case 0x68: /* push an immediate */
	case 0x6a:
	case 0x9c: /* pushf */
		push(decoder, KP_X86_NONE);
		break;
	case 0x58 ... 0x5f:
		pop(decoder, fields->reg, SP);
		break;
	case 0x8f:
	case 0x9d: /* popf */
		pop(decoder, fields->rm, SP);
		break;
	case 0xc9: /* leave */
		pop(decoder, BP, BP);
		break;
	case 0x60: /* pusha, popa */
	case 0x61:
		add(decoder, KP_EFFECT_SET, SP, SP, fields->opcode & 1 ? 32 : -32);
		break;
	case 0xc8: /* enter */
		push(decoder, BP);
		add(decoder, KP_EFFECT_ALIGN, SP, SP, 0);
		break;
	case 0x89:
		move_to_operand(decoder);
		break;
	case 0x8b:
		move_from_operand(decoder);
		break;
	case 0x8d: /* lea */
		assign(decoder, KP_EFFECT_SET, fields->reg, fields->base, fields->displacement);
		break;
	case 0xb8 ... 0xbf:
		add(decoder, KP_EFFECT_SET, fields->reg, KP_X86_NONE, fields->immediate);
		break;
	case 0x87: /* xchg */
		clobber(decoder, fields->reg);
		clobber(decoder, fields->rm);
		break;
	case 0x40 ... 0x4f: /* inc, dec */
	case 0x91 ... 0x97: /* xchg */
	case 0x63:          /* movsxd */
	case 0x69:          /* imul */
	case 0x6b:
	case KP_X86_ESCAPE | 0xaf:
	case (KP_X86_ESCAPE | 0x40)...(KP_X86_ESCAPE | 0x4f): /* cmov */
	case (KP_X86_ESCAPE | 0xb6)...(KP_X86_ESCAPE | 0xb8): /* movzx, popcnt */
	case (KP_X86_ESCAPE | 0xbc)...(KP_X86_ESCAPE | 0xbf): /* bsf, bsr, movsx */
		clobber(decoder, fields->reg);
		break;
	case 0xc1: /* shifts */
	case 0xd1:
	case 0xd3:
	case 0xc7: /* mov of an immediate */
		clobber(decoder, fields->rm);
		break;
	case 0xff:
		decode_group_5(decoder);
		break;
	default:
		break;
	}
}

static enum kp_flow flow_of(const struct kp_x86_fields *fields)
{
	switch (fields->opcode) {
	case 0xe8:
		return KP_FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return KP_FLOW_JUMP;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case (KP_X86_ESCAPE | 0x80)...(KP_X86_ESCAPE | 0x8f):
		return KP_FLOW_BRANCH;
	case 0xc2:
	case 0xc3:
		return KP_FLOW_RETURN;
	case 0xcc:                 /* int3 */
	case 0xf4:                 /* hlt */
	case KP_X86_ESCAPE | 0x0b: /* ud2, ud1, ud0 */
	case KP_X86_ESCAPE | 0xb9:
	case KP_X86_ESCAPE | 0xff:
		return KP_FLOW_TRAP;
	default:
		return KP_FLOW_NEXT;
	}
}

/* Two uses of the call instruction call no function. `rest` has the bytes that follow it. */
static void decode_false_call(struct decoder *decoder, struct kp_cursor rest)
{
	static const uint8_t speculation_trap[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };
	struct kp_operation *operation = &decoder->operation;
	const uint8_t *next = kp_cursor_take(&rest, sizeof speculation_trap);
	/* Code reads its own address by a call of the next instruction, which pops it. */
	if (!decoder->fields.immediate && next && (next[0] & ~7) == POP) {
		*operation = (struct kp_operation){ .size = operation->size };
		push(decoder, KP_X86_NONE);
	} else if (next && memcmp(next, speculation_trap, sizeof speculation_trap) == 0) {
		/* a retpoline, which is an indirect jump */
		*operation = (struct kp_operation){ .size = operation->size,
						    .flow = KP_FLOW_JUMP,
						    .jump_register = KP_NO_REGISTER };
	}
}

static struct kp_operation decode(struct kp_cursor in, uint64_t address, uint8_t word)
{
	struct decoder decoder = { .word = word };
	const struct kp_x86_fields *fields = &decoder.fields;
	struct kp_operation *operation = &decoder.operation;
	if (!kp_x86_split(in, word, &decoder.fields))
		return (struct kp_operation){ .size = 1, .flow = KP_FLOW_INVALID };

	operation->size = fields->size;
	operation->flow = (uint8_t)flow_of(fields);
	operation->is_syscall = fields->opcode == (KP_X86_ESCAPE | 0x05) || fields->opcode == 0xcd;
	if (operation->flow == KP_FLOW_NEXT)
		decode_effects(&decoder);
	else if (operation->flow <= KP_FLOW_JUMP)
		operation->target = address + fields->size + (uint64_t)fields->immediate;
	if (fields->opcode == 0xe8 && kp_cursor_take(&in, fields->size))
		decode_false_call(&decoder, in);
	return *operation;
}

struct kp_operation kp_x86_64_operation(struct kp_cursor in, uint64_t address)
{
	return decode(in, address, sizeof(uint64_t));
}

struct kp_operation kp_i386_operation(struct kp_cursor in, uint64_t address)
{
	return decode(in, address, sizeof(uint32_t));
}
