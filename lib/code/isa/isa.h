/* isa.h - what each processor provides to the disassembler. Private to this folder. */
#ifndef KP_CODE_ISA_ISA_H
#define KP_CODE_ISA_ISA_H

#include <capstone.h>

#include "code/isa/disassembler.h"

/* Some code, with at least one byte in it. */
struct kp_code {
	const struct kp_image *image;
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct kp_capstone {
	csh handle;
	cs_insn *instruction;
};

/* Decodes one instruction, with its operands. NULL if capstone does not know it. */
const cs_insn *kp_capstone_decode(const struct kp_capstone *capstone, const struct kp_code *code);

bool kp_capstone_format(const struct kp_capstone *capstone, const struct kp_code *code,
			struct kp_insn_text *spelling);

struct kp_isa {
	uint16_t machine;
	cs_arch architecture;
	cs_mode mode;
	uint8_t alignment;
	struct kp_convention convention;

	/* `state` is this many bytes, zero at first. A restart zeroes the first `volatile_size`. */
	size_t state_size, volatile_size;

	/* The outputs start zeroed. */
	void (*decode)(void *state, const struct kp_capstone *capstone, const struct kp_code *code,
		       struct kp_instruction *instruction);
	void (*effects)(const struct kp_capstone *capstone, const struct kp_code *code,
			struct kp_reg_usage *effects);
	bool (*scan)(const struct kp_code *code, const struct kp_address_bitmap *sieve,
		     kp_xrefs *found);

	/* Given exactly one instruction. False if it is none. */
	bool (*spell)(const struct kp_capstone *capstone, const struct kp_code *code,
		      struct kp_insn_text *spelling);
};

extern const struct kp_isa kp_x86_64, kp_arm64;

/* The length of an x86-64 instruction according to libopcodes, or 0 if it is none. */
size_t kp_x86_length(const struct kp_code *code);
bool kp_x86_format(const struct kp_code *code, struct kp_insn_text *spelling);

/* A kernel patches the start of each function into a nop, which is not padding. Returns the length
 * of such a one, or 0. */
size_t kp_x86_entry_marker(const struct kp_code *code);

void kp_x86_reg_usage(const struct kp_capstone *capstone, const struct kp_code *code,
		      struct kp_reg_usage *effects);
bool kp_x86_scan(const struct kp_code *code, const struct kp_address_bitmap *sieve,
		 kp_xrefs *found);
void kp_arm64_reg_usage(const struct kp_capstone *capstone, const struct kp_code *code,
			struct kp_reg_usage *effects);

/* Bits of kp_registers. On arm64, xN is bit N. */
enum {
	KP_RAX = 1 << 0,
	KP_RCX = 1 << 1,
	KP_RDX = 1 << 2,
	KP_RBX = 1 << 3,
	KP_RBP = 1 << 5,
	KP_RSI = 1 << 6,
	KP_RDI = 1 << 7,
	KP_R8 = 1 << 8, /* and so on to r15 */
};

/* The bits from `first` to `last`. */
#define KP_REGISTER_RANGE(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

#endif
