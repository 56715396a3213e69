/* listing.h - the instructions of a function, with their hits, targets, loops and source lines.
 *
 * This is the data of an annotation, for any format to write; annotate.h builds it. All its text
 * comes from the profiled system, and must be escaped.
 */
#ifndef KP_REPORT_ANNOTATE_LISTING_H
#define KP_REPORT_ANNOTATE_LISTING_H

#include "code/isa/instruction.h"
#include "profile/data/profile.h"

struct kp_listed_insn {
	uint64_t address;
	uint8_t size; /* 0 for an address that has hits, but whose code is not known */
	enum kp_flow flow;
	const char *text;   /* "add rax, 8"; a direct call or jump has its target's name */
	const char *target; /* the name that it refers to outside the function, or NULL */
	bool shows_target;  /* `text` already includes `target` */
	uint32_t jumps_to;  /* the index of an instruction of this listing, or KP_NONE */
	uint32_t loops;     /* the number of loops that contain it */
	struct kp_sample_value value;
	bool cold; /* it is in a run with few hits or none, which is best folded */

	/* NULL if unknown. Follow `caller` with kp_lines_at() for the chain of inlined calls. */
	const struct kp_line *line;
};

/* A backward jump that can be reached from its own destination. */
struct kp_loop {
	uint32_t first, last;         /* indices of instructions */
	struct kp_sample_value value; /* of all its instructions */
};

struct kp_listing {
	const struct kp_module *module;
	const struct kp_function *function;
	struct kp_sample_value value; /* of the whole function */

	/* Sorted by address. There is a gap wherever the profile did not keep the code. */
	KP_VEC(struct kp_listed_insn) instructions;
	KP_VEC(struct kp_loop) loops; /* by first instruction, the longest first */
	const char *problem;          /* why none of its code is known; or NULL */
};

/* True if the code between this instruction and the next was not kept. */
static inline bool kp_insn_precedes_gap(const struct kp_listing *listing,
					const struct kp_listed_insn *insn)
{
	return insn < kp_vec_last(&listing->instructions) &&
	       insn[1].address != insn->address + insn->size;
}

/* loops.c: fills in `loops`, in the listing and in each instruction, from the instructions' `flow`,
 * `jumps_to` and hits. False if memory ran out. */
bool kp_find_loops(struct kp_listing *listing);

/* The shortest loop that has nearly the most hits of any loop. NULL if no loop has hits. */
const struct kp_loop *kp_hottest_loop(const struct kp_listing *listing);

#endif
