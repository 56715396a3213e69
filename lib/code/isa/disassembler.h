/* disassembler.h - decode the instructions of an image, for x86-64 and arm64. */
#ifndef KP_CODE_ISA_DISASSEMBLER_H
#define KP_CODE_ISA_DISASSEMBLER_H

#include "code/elf/image.h"
#include "code/isa/instruction.h"

struct kp_disassembler;

bool kp_can_disassemble(const struct kp_image *image);

/* The image must outlive it. NULL if memory ran out, or the image cannot be disassembled. */
struct kp_disassembler *kp_disassembler_create(const struct kp_image *image);
void kp_disassembler_destroy(struct kp_disassembler *disassembler); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_disassembler, kp_disassembler_destroy)

/* On arm64 an address is built in steps, so each instruction is read in the light of those decoded
 * before it. This forgets them. */
void kp_disassembler_restart(struct kp_disassembler *disassembler);

/* Decodes one instruction that ends by `end`. Bytes that are none give an invalid one. False only
 * if there are no bytes at the address. */
bool kp_disassemble(struct kp_disassembler *disassembler, uint64_t address, uint64_t end,
		    struct kp_instruction *instruction);

/* The same, in a sweep towards a site: an address at which an instruction is known to start, or a
 * call to end. What would straddle it is cut short there, so data among the code cannot keep the
 * sweep out of step. `site` is 0 if there is none ahead. */
bool kp_disassemble_towards(struct kp_disassembler *disassembler, uint64_t address, uint64_t site,
			    struct kp_instruction *instruction);

struct kp_insn_text {
	char text[200];
};

/* The text of an instruction that has been decoded; x86-64 is in Intel's syntax. */
struct kp_insn_text kp_disassembler_format(const struct kp_disassembler *disassembler,
					   struct kp_range instruction);

/* As kp_disassemble(), with what it does to the registers. This is several times slower. */
bool kp_disassemble_fully(struct kp_disassembler *disassembler, uint64_t address,
			  struct kp_instruction *instruction, struct kp_reg_usage *effects);

const struct kp_convention *kp_disassembler_convention(const struct kp_disassembler *disassembler);

/* What every instruction's address is a multiple of. */
uint64_t kp_disassembler_alignment(const struct kp_disassembler *disassembler);

/* Addresses of interest, as a bit for each byte from `start`, and one more that is clear. */
struct kp_address_bitmap {
	uint64_t start, size;
	uint8_t *bits;
};

static inline bool kp_address_bitmap_has(const struct kp_address_bitmap *sieve, uint64_t address)
{
	uint64_t offset = address - sieve->start;
	/* Whether an address is in range cannot be predicted, so this does not branch on it. */
	offset = offset < sieve->size ? offset : sieve->size;
	return sieve->bits[offset / 8] >> offset % 8 & 1;
}

typedef KP_VEC(struct kp_xref) kp_xrefs;

/* Appends whatever in a range of code looks like a reference to an address in the sieve. It does
 * not decode, and so is some fifty times faster than that, but also finds look-alikes inside other
 * instructions. False if memory ran out. */
bool kp_disassembler_scan(const struct kp_disassembler *disassembler, struct kp_range code,
			  const struct kp_address_bitmap *sieve, kp_xrefs *found);

#endif
