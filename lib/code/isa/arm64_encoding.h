/* arm64_encoding.h - the fields of an arm64 instruction, and the decoding of its control flow. */
#ifndef KP_CODE_ISA_ARM64_ENCODING_H
#define KP_CODE_ISA_ARM64_ENCODING_H

#include "base/cursor.h"
#include "code/isa/instruction.h"

enum {
	KP_ARM64_WIDTH = 4, /* of an instruction */
	KP_ARM64_FP = 29,
	KP_ARM64_LINK = 30,
	KP_ARM64_SP = 31,
	KP_ARM64_PAGE_SHIFT = 12,
};

static inline uint32_t kp_bits(uint32_t word, unsigned int low, unsigned int width)
{
	return word >> low & ((1U << width) - 1);
}

static inline bool kp_matches(uint32_t word, uint32_t mask, uint32_t pattern)
{
	return (word & mask) == pattern;
}

/* A signed field, shifted left. */
static inline uint64_t kp_arm64_offset(uint32_t word, unsigned int low, unsigned int width,
				       unsigned int shift)
{
	return (uint64_t)kp_sign_extend(kp_bits(word, low, width), width) << shift;
}

/* The immediate of add, sub or cmp. */
static inline uint64_t kp_arm64_immediate(uint32_t word)
{
	return (uint64_t)kp_bits(word, 10, 12) << (kp_bits(word, 22, 1) * KP_ARM64_PAGE_SHIFT);
}

/* True for adr, and for adrp, whose top bit is set. */
static inline bool kp_arm64_is_adr(uint32_t word)
{
	return kp_matches(word, 0x1f000000, 0x10000000);
}

static inline uint64_t kp_arm64_adr_target(uint32_t word, uint64_t address)
{
	uint64_t distance = kp_arm64_offset(word, 5, 19, 2) | kp_bits(word, 29, 2);
	unsigned int shift = word >> 31 ? KP_ARM64_PAGE_SHIFT : 0;
	return ((address >> shift) + distance) << shift;
}

/* Sets the flow, and the target if it is direct. False unless it is a branch, trap or hint. */
bool kp_arm64_decode_control(uint32_t word, uint64_t address, struct kp_instruction *instruction);

/* For any other instruction: true if it writes the general register in its lowest five bits. */
bool kp_arm64_writes_first_register(uint32_t word);

#endif
