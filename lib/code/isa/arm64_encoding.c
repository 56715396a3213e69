#include "code/isa/arm64_encoding.h"

#include "base/macros.h"

static void branch(struct kp_instruction *instruction, enum kp_flow flow, uint64_t target)
{
	instruction->flow = flow;
	instruction->operand = KP_OPERAND_CODE;
	instruction->target = target;
}

bool kp_arm64_decode_control(uint32_t word, uint64_t address, struct kp_instruction *instruction)
{
	static const enum kp_flow indirect[] = { KP_FLOW_JUMP, KP_FLOW_CALL, KP_FLOW_RETURN };
	if (kp_matches(word, 0x7c000000, 0x14000000)) /* b, bl */
		branch(instruction, word >> 31 ? KP_FLOW_CALL : KP_FLOW_JUMP,
		       address + kp_arm64_offset(word, 0, 26, 2));
	else if (kp_matches(word, 0xff000000, 0x54000000) ||
		 kp_matches(word, 0x7e000000, 0x34000000)) /* b.cc, cbz */
		branch(instruction, KP_FLOW_BRANCH, address + kp_arm64_offset(word, 5, 19, 2));
	else if (kp_matches(word, 0x7e000000, 0x36000000)) /* tbz */
		branch(instruction, KP_FLOW_BRANCH, address + kp_arm64_offset(word, 5, 14, 2));
	else if (kp_matches(word, 0xfe1f0000, 0xd61f0000)) /* br, blr, ret */
		instruction->flow = indirect[KP_MIN(kp_bits(word, 21, 3), 2U)];
	else if (word == 0xd503201f)
		instruction->flow = KP_FLOW_NOP;
	else if (word == 0 || word == 0xd4d4d4d4) /* lld's padding */
		instruction->flow = KP_FLOW_FILLER;
	else if (kp_matches(word, 0xffe0001f, 0xd4200000) || word <= UINT16_MAX) /* brk, udf */
		instruction->flow = KP_FLOW_TRAP;
	else if (kp_matches(word, 0x1a000000, 0x02000000) ||
		 kp_matches(word, 0x9e000000, 0)) /* unallocated */
		instruction->flow = KP_FLOW_INVALID;
	else
		return kp_matches(word, 0xfffff01f, 0xd503201f);
	return true;
}

/* Stores and vector instructions leave the general registers alone. */
bool kp_arm64_writes_first_register(uint32_t word)
{
	if (kp_matches(word, 0x0a000000, 0x08000000))
		return !kp_bits(word, 26, 1) &&
		       (kp_bits(word, 22, 1) || kp_matches(word, 0x38800000, 0x38800000));
	return !kp_matches(word, 0x0e000000, 0x0e000000);
}
