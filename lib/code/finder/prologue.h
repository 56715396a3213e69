/* prologue.h - rate an address as a function entry, by the calling convention.
 *
 * The first instructions of a function read only argument registers, save a callee-saved register
 * before writing it, pop no more than they pushed, and align the stack before a call. A landing
 * pad, switch case or cold part runs in an existing frame, so it soon breaks one of these rules.
 */
#ifndef KP_CODE_FINDER_PROLOGUE_H
#define KP_CODE_FINDER_PROLOGUE_H

#include "code/isa/disassembler.h"

/* Compilers align functions to this, unless they optimise for size. */
enum {
	KP_FUNCTION_ALIGNMENT = 16
};

enum kp_entry_rating {
	KP_ENTRY_NO,
	KP_ENTRY_DOUBTFUL, /* calls with an unaligned stack, as gcc may for a known callee */
	KP_ENTRY_POSSIBLE, /* breaks no rule */
	KP_ENTRY_LIKELY,   /* also builds a frame, or starts with a marker such as endbr64 */
};

/* Follows one path from `start`, up to the first call. */
enum kp_entry_rating kp_rate_entry(struct kp_disassembler *disassembler, uint64_t start);

#endif
