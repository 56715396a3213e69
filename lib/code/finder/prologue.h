/* prologue.h - could a function start here?
 *
 * The calling convention says a good deal about the first instructions of a function. They read no
 * register but the arguments, save a preserved register before they write it, pop nothing that they
 * have not pushed, and set up the stack before they call. A landing pad, a case of a switch or a
 * cold part soon breaks one of those rules, because it runs in a frame that is already there.
 */
#ifndef KP_CODE_FINDER_PROLOGUE_H
#define KP_CODE_FINDER_PROLOGUE_H

#include "code/isa/disassembler.h"

/* Where compilers put functions, unless they are saving space. */
enum {
	KP_FUNCTION_ALIGNMENT = 16
};

enum kp_entry_verdict {
	KP_VERDICT_NO,
	KP_VERDICT_DOUBTFUL, /* it calls with an unaligned stack, as gcc may for a known callee */
	KP_VERDICT_POSSIBLE, /* it breaks no rule */
	KP_VERDICT_LIKELY,   /* and it builds a frame, or is marked as an entry */
};

/* Follows one path from the start, up to its first call. */
enum kp_entry_verdict kp_judge_entry(struct kp_disassembler *disassembler, uint64_t start);

#endif
