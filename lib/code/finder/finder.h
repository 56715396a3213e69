/* finder.h - find functions by disassembly, in a gap that no sized symbol and no FDE covers.
 *
 * The result depends only on the image and the gap, never on which addresses were sampled. The
 * finder takes a function to be contiguous, so a .cold part is found as a separate function.
 * kp_find_functions(), in stages.c, runs six stages. Each adds marks to the gap's instructions:
 *
 *   linear_sweep.c    Decode the whole gap, resynchronising at known branch targets.
 *   mark_targets.c    Mark data, padding, call and jump targets, addresses that are taken, and
 *                     code that nothing falls into. A call target is certainly an entry.
 *   jump_tables.c     Read jump tables, so that a switch case is not taken for a function.
 *   labels.c          Tell the assembler labels that start functions from those within them.
 *   classify_jumps.c  Tell jumps within a function from tail calls and jumps to cold parts.
 *   split.c           Start a function where no inner jump crosses, nothing falls in, and the
 *                     calling convention allows an entry.
 *
 * A large gap is first divided by pieces.c, and the stages take each piece for a gap. They use
 * xrefs.c for references from outside the gap, prologue.c to check the calling convention,
 * noreturn.c to tell which calls return, and unsized_extent.c to bound a symbol that has no size.
 */
#ifndef KP_CODE_FINDER_FINDER_H
#define KP_CODE_FINDER_FINDER_H

#include "base/containers/idmap.h"
#include "code/finder/xrefs.h"
#include "code/symbols/candidates.h"

struct kp_found_function {
	struct kp_function function;
	/* If only jumps from other functions enter it, the address of one such jump; else 0. A cold
	 * part may be found in fragments, which the caller joins by this address. */
	uint64_t entered_from;
	bool cold; /* those jumps cannot be tail calls, so this is a cold part */
};

typedef KP_VEC(struct kp_found_function) kp_found_functions;

/* The finder of one image. Set the members down to `context`, and zero the rest. */
struct kp_finder {
	const struct kp_image *image;
	struct kp_disassembler *disassembler;
	struct kp_xref_index *xrefs;
	struct kp_idmap *noreturn;   /* bool, by callee; see noreturn.h */
	const kp_functions *known;   /* sorted */
	const kp_functions *unsized; /* sorted; entry points with no known end, named or not */
	void (*progress)(void *context, uint64_t decoded); /* may be NULL */
	void *context;

	uint64_t decoded; /* bytes so far */
	uint64_t sweeps;
};

/* Appends the functions of a gap, or of a piece of one (see pieces.h), in address order and without
 * padding. False if memory ran out. */
bool kp_find_functions(struct kp_finder *finder, struct kp_range gap, kp_found_functions *found);

#endif
