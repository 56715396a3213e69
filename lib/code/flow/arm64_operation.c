/* arm64_operation.c - the operations of arm64 instructions. */
#include "code/flow/operation.h"
#include "code/isa/arm64_encoding.h"

enum {
	WORD = 8
};

/* In most fields, number 31 is the zero register and not the stack pointer. */
static uint8_t general(uint32_t word, unsigned int low)
{
	uint8_t number = (uint8_t)kp_bits(word, low, 5);
	return number == KP_ARM64_SP ? KP_NO_REGISTER : number;
}

static uint8_t general_or_sp(uint32_t word, unsigned int low)
{
	return (uint8_t)kp_bits(word, low, 5);
}

struct access {
	uint8_t registers[2];
	bool loads, whole_words;
	bool before, after; /* when the offset is added to the base register, if at all */
	int64_t offset;
};

static void transfer(struct kp_operation *operation, uint32_t word, struct access access)
{
	uint8_t base = general_or_sp(word, 5);
	/* A pair that overwrites its own base must load the other register first. */
	for (unsigned int i = 0; i < 2; i++) {
		unsigned int which = i ^ (access.registers[0] == base);
		uint8_t target = access.registers[which];
		if (target == KP_NO_REGISTER)
			continue;
		if (access.whole_words)
			kp_add_effect(operation, access.loads ? KP_EFFECT_LOAD : KP_EFFECT_STORE,
				      target, base,
				      (access.after ? 0 : access.offset) + (int64_t)which * WORD);
		else if (access.loads)
			kp_add_clobber(operation, target);
	}
	if (access.before || access.after)
		kp_add_effect(operation, KP_EFFECT_SET, base, base, access.offset);
}

static void decode_pair(struct kp_operation *operation, uint32_t word)
{
	bool is_vector = kp_bits(word, 26, 1);
	unsigned int scale = 2 + (is_vector ? kp_bits(word, 30, 2) : kp_bits(word, 31, 1));
	transfer(operation, word,
		 (struct access){ .registers = { is_vector ? KP_NO_REGISTER : general(word, 0),
						 is_vector ? KP_NO_REGISTER : general(word, 10) },
				  .loads = kp_bits(word, 22, 1),
				  .whole_words = kp_bits(word, 31, 1),
				  .before = kp_bits(word, 23, 2) == 3,
				  .after = kp_bits(word, 23, 2) == 1,
				  .offset = (int64_t)kp_arm64_offset(word, 15, 7, scale) });
}

static void decode_single(struct kp_operation *operation, uint32_t word)
{
	bool scaled = kp_bits(word, 24, 1);
	bool is_prefetch = kp_bits(word, 30, 2) == 3 && kp_bits(word, 22, 2) == 2;
	bool is_general = !kp_bits(word, 26, 1) && !is_prefetch;
	transfer(operation, word,
		 (struct access){ .registers = { is_general ? general(word, 0) : KP_NO_REGISTER,
						 KP_NO_REGISTER },
				  .loads = kp_bits(word, 22, 2) != 0,
				  .whole_words = kp_bits(word, 30, 2) == 3,
				  .before = !scaled && kp_bits(word, 10, 2) == 3,
				  .after = !scaled && kp_bits(word, 10, 2) == 1,
				  .offset = scaled ? (int64_t)kp_bits(word, 10, 12) * WORD
						   : (int64_t)kp_arm64_offset(word, 12, 9, 0) });
}

static void decode_effects(struct kp_operation *operation, uint32_t word)
{
	uint8_t target = general_or_sp(word, 0);
	uint8_t source = general_or_sp(word, 5);
	bool subtracts = kp_bits(word, 30, 1);
	if (kp_matches(word, 0x3a000000, 0x28000000)) {
		decode_pair(operation, word);
	} else if (kp_matches(word, 0x3b000000, 0x39000000) ||
		   kp_matches(word, 0x3b200000, 0x38000000)) {
		decode_single(operation, word);
	} else if (kp_matches(word, 0xbf800000, 0x91000000)) { /* add or sub, immediate */
		int64_t amount = (int64_t)kp_arm64_immediate(word);
		kp_add_effect(operation, KP_EFFECT_SET, target, source,
			      subtracts ? -amount : amount);
	} else if (kp_matches(word, 0xbfe0fc00, 0x8b206000) && target == source) { /* register */
		kp_add_effect(operation, subtracts ? KP_EFFECT_SUBTRACT : KP_EFFECT_ADD, target,
			      general_or_sp(word, 16), 0);
	} else if (kp_matches(word, 0xff800000, 0x92000000) || /* and, immediate */
		   kp_matches(word, 0xffe0f800, 0x04205000)) { /* addvl, whose size is unknown */
		kp_add_effect(operation, KP_EFFECT_ALIGN, target,
			      kp_bits(word, 31, 1) ? source : general_or_sp(word, 16), 0);
	} else if (target == KP_ARM64_SP) {
		return;
	} else if (kp_matches(word, 0xffe0ffe0, 0xaa0003e0)) { /* mov, register */
		kp_add_effect(operation, KP_EFFECT_SET, target, general(word, 16), 0);
	} else if (kp_matches(word, 0x7fe00000, 0x52800000)) { /* mov, immediate */
		kp_add_effect(operation, KP_EFFECT_SET, target, KP_NO_REGISTER,
			      kp_bits(word, 5, 16));
	} else if (kp_arm64_writes_first_register(word)) {
		kp_add_clobber(operation, target);
	}
}

struct kp_operation kp_arm64_operation(struct kp_cursor in, uint64_t address)
{
	struct kp_operation operation = { .size = KP_ARM64_WIDTH, .flow = KP_FLOW_INVALID };
	uint32_t word = kp_cursor_u32(&in);
	if (in.failed || address % KP_ARM64_WIDTH)
		return operation;

	struct kp_instruction control = { 0 };
	if (kp_matches(word, 0xffe0001f, 0xd4000001))
		operation.is_syscall = true;
	else if (!kp_arm64_decode_control(word, address, &control))
		decode_effects(&operation, word);
	operation.flow = (uint8_t)control.flow;
	operation.target = control.target;
	operation.jump_register = general(word, 5);
	if (control.flow == KP_FLOW_CALL)
		kp_add_clobber(&operation, KP_ARM64_LINK);
	/* A return may name any register. */
	if (control.flow == KP_FLOW_RETURN && kp_matches(word, 0xfffffc1f, 0xd65f0000))
		kp_add_effect(&operation, KP_EFFECT_SET, KP_ARM64_LINK, general(word, 5), 0);
	return operation;
}
