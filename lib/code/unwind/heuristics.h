/* heuristics.h - infer CFI rules from well-known instruction sequences, for code with no FDE.
 *
 * These compare bytes instead of using a disassembler, because they run with kprof's privileges.
 */
#ifndef KP_CODE_UNWIND_HEURISTICS_H
#define KP_CODE_UNWIND_HEURISTICS_H

#include "code/unwind/frame_state.h"

/* The bytes of code around an address. */
struct kp_snippet {
	uint64_t address;
	const uint8_t *at;    /* the byte at that address */
	size_t before, after; /* bytes available on each side; `after` includes *at */
};

/* The heuristics of one processor. Each returns false if the code does not match. */
struct kp_heuristics {
	const struct kp_abi *abi;

	/* The sigreturn trampoline, to which a signal handler returns. */
	bool (*signal_return)(const struct kp_snippet *code, struct kp_cfi_rules *rules);

	/* A PLT stub. `offset` is the distance from the header of the lazy PLT. */
	bool (*stub)(const struct kp_snippet *code, uint64_t offset, struct kp_cfi_rules *rules);

	/* A prologue that has not yet set the frame pointer, or a return that has restored it. */
	bool (*frame_edge)(const struct kp_snippet *code, struct kp_cfi_rules *rules);

	/* True if a call ends at the address. *target is 0 if the call is indirect. */
	bool (*call)(const struct kp_snippet *code, uint64_t *target);

	/* Returns the nearest earlier instruction that sets the frame pointer, or 0. */
	uint64_t (*prologue)(const struct kp_snippet *code);
};

/* NULL if stacks cannot be unwound on this kind of machine. */
const struct kp_heuristics *kp_heuristics_of(uint16_t machine);

#endif
