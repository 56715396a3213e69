/* heuristics.h - what the bytes around an address say of its frame, where no record does.
 *
 * These are comparisons of bytes, not disassembly, because they run with kprof's privileges.
 */
#ifndef KP_CODE_UNWIND_HEURISTICS_H
#define KP_CODE_UNWIND_HEURISTICS_H

#include "code/unwind/frame_state.h"

/* Some bytes of code, on both sides of an address. */
struct kp_snippet {
	uint64_t address;
	const uint8_t *at;    /* the byte at that address */
	size_t before, after; /* how many there are on each side; `after` counts that one */
};

/* A set of idioms. Each function that gives rules returns false if its idiom is not there. */
struct kp_heuristics {
	const struct kp_abi *abi;

	/* The code that a signal handler returns to. */
	bool (*signal_return)(const struct kp_snippet *code, struct kp_cfi_rules *rules);

	/* Code in a section of PLT stubs, at this offset from the header of the lazy ones. */
	bool (*stub)(const struct kp_snippet *code, uint64_t offset, struct kp_cfi_rules *rules);

	/* An instruction at which a frame record is half made, or has been taken down. */
	bool (*frame_edge)(const struct kp_snippet *code, struct kp_cfi_rules *rules);

	/* True if a call ends at the address. *target is 0 if the call is indirect. */
	bool (*call)(const struct kp_snippet *code, uint64_t *target);

	/* The nearest instruction before the address that sets the frame pointer, or 0. */
	uint64_t (*prologue)(const struct kp_snippet *code);
};

/* NULL if stacks cannot be unwound on this kind of machine. */
const struct kp_heuristics *kp_heuristics_of(uint16_t machine);

#endif
