/* linear_sweep.h - a gap, decoded, and what the stages have learnt of it. Private to this folder.
 */
#ifndef KP_CODE_FINDER_LINEAR_SWEEP_H
#define KP_CODE_FINDER_LINEAR_SWEEP_H

#include "code/finder/finder.h"
#include "code/finder/prologue.h"

enum kp_mark {
	KP_PUSHES = 1 << 0,
	KP_POPS = 1 << 1,
	KP_TRUSTED = 1 << 2, /* control flows to it from a known start */
	KP_DATA = 1 << 3,
	KP_PADDING = 1 << 4,

	KP_POINTED_TO = 1 << 5,
	KP_JUMPED_TO = 1 << 6,
	KP_CASE = 1 << 7,  /* a jump table leads to it */
	KP_ENTRY = 1 << 8, /* a function certainly starts here */

	/* Padding aside, what comes before it. */
	KP_AFTER_END = 1 << 9,   /* an instruction that control does not pass */
	KP_AFTER_CALL = 1 << 10, /* a call that is not known never to return */

	KP_IN_FRAME = 1 << 11,
	KP_SPANNED = 1 << 12, /* a jump inside a function passes over its start */
	KP_REACHED = 1 << 13, /* from the start of an unsized symbol */
};

/* An instruction, in 12 bytes: a gap may hold tens of millions. */
struct kp_insn {
	uint32_t offset;  /* in the gap */
	int32_t distance; /* to its target */
	uint16_t marks;
	unsigned int size : 4, flow : 4, operand : 3;
	unsigned int verdict : 2, judged : 1;
};

struct kp_edge {
	uint32_t from, to; /* steps */
};

struct kp_sweep {
	const struct kp_finder *finder;
	struct kp_range gap;
	KP_VEC(struct kp_insn) steps;
	uint32_t *index;     /* the first step of each 64 bytes */
	kp_xrefs references; /* into the gap; borrowed */
	KP_VEC(struct kp_table_use {
		struct kp_jump_table table;
		uint32_t step;
	}) tables;
	KP_VEC(struct kp_edge) cases; /* by source */
	kp_xrefs far_jumps;           /* by target: those that come from another function */
};

/* Each stage returns false if memory ran out. */
bool kp_sweep_decode(struct kp_sweep *tract);
bool kp_sweep_mark_targets(struct kp_sweep *tract);
bool kp_sweep_resolve_jump_tables(struct kp_sweep *tract);
bool kp_sweep_classify_jumps(struct kp_sweep *tract);
bool kp_sweep_split(struct kp_sweep *tract, kp_found_functions *pieces);

/* The step that starts at an address, or NULL. */
struct kp_insn *kp_sweep_at(const struct kp_sweep *tract, uint64_t address);

enum kp_entry_verdict kp_sweep_judge_entry(const struct kp_sweep *tract, struct kp_insn *step);

/* True if the step is aligned as a function would be, by padding that is plainly that. */
bool kp_sweep_is_set_apart(const struct kp_sweep *tract, const struct kp_insn *step);

/* The end of the code that an unsized symbol's own control flow covers without a break, which is
 * no later than `limit`. */
struct kp_insn *kp_sweep_unsized_end(const struct kp_sweep *tract, const struct kp_function *symbol,
				     struct kp_insn *limit);

static inline uint64_t kp_insn_address(const struct kp_sweep *tract, const struct kp_insn *step)
{
	return tract->gap.start + step->offset;
}

static inline uint64_t kp_insn_target(const struct kp_sweep *tract, const struct kp_insn *step)
{
	return kp_insn_address(tract, step) + (uint64_t)step->distance;
}

static inline bool kp_insn_jumps(const struct kp_insn *step)
{
	return (step->flow == KP_FLOW_JUMP || step->flow == KP_FLOW_BRANCH) &&
	       step->operand == KP_OPERAND_CODE && !(step->marks & KP_DATA);
}

#endif
