/* disassembler.h - decode the instructions of an image, for x86-64 and arm64. */
#ifndef KP_CODE_ISA_DISASSEMBLER_H
#define KP_CODE_ISA_DISASSEMBLER_H

#include "code/elf/image.h"
#include "code/isa/instruction.h"

struct kp_disassembler;

bool kp_can_disassemble(const struct kp_image *image);

/* The image must outlive the result. NULL if memory ran out or the processor is unsupported. */
struct kp_disassembler *kp_disassembler_create(const struct kp_image *image);
void kp_disassembler_destroy(struct kp_disassembler *disassembler); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_disassembler, kp_disassembler_destroy)

/* Forgets the register values that are tracked from one instruction to the next. On arm64 they are
 * needed because an address takes several instructions to build. */
void kp_disassembler_restart(struct kp_disassembler *disassembler);

/* Decodes one instruction, reading no further than `end`. Undecodable bytes give KP_FLOW_INVALID.
 * False only if the image has no bytes at the address. */
bool kp_disassemble(struct kp_disassembler *disassembler, uint64_t address, uint64_t end,
		    struct kp_instruction *instruction);

/* kp_disassemble() for a linear sweep. `site` is the next address known to start an instruction or
 * to be the last byte of a call, or 0. An instruction that would straddle the site is truncated
 * there, which resynchronises the sweep after data. */
bool kp_disassemble_towards(struct kp_disassembler *disassembler, uint64_t address, uint64_t site,
			    struct kp_instruction *instruction);

/* Returns the text of one decoded instruction. x86-64 is in Intel syntax. */
struct kp_insn_text kp_disassembler_format(const struct kp_disassembler *disassembler,
					   struct kp_range instruction);

/* kp_disassemble() with the register usage too. It is several times slower. */
bool kp_disassemble_fully(struct kp_disassembler *disassembler, uint64_t address,
			  struct kp_instruction *instruction, struct kp_reg_usage *usage);

const struct kp_convention *kp_disassembler_convention(const struct kp_disassembler *disassembler);

/* The alignment of instructions: 1 if their length varies. */
uint64_t kp_disassembler_alignment(const struct kp_disassembler *disassembler);

/* Appends the possible xrefs that a scan asks for. On x86-64 this matches byte patterns, which is
 * over a hundred times faster than decoding but also gives false matches inside other instructions.
 * Threads may share the disassembler for this. False if memory ran out. */
bool kp_disassembler_scan(const struct kp_disassembler *disassembler, const struct kp_scan *scan,
			  kp_xrefs *found);

/* Decodes the instruction that contains an address, by starting a little earlier. False if the
 * image has no code there. */
bool kp_disassemble_around(struct kp_disassembler *disassembler, uint64_t address,
			   struct kp_instruction *instruction);

/* Decodes the code around an xref from a scan. False if the xref is a false match. */
bool kp_xref_is_real(struct kp_disassembler *disassembler, const struct kp_xref *xref);

#endif
