/* listing.h - the instructions of functions, with their hits, targets, loops and source lines.
 *
 * This is the data of an annotation, for any format to write. It is made from the profile alone.
 * The code is decoded by a worker, so ask for all the functions that are wanted at once. All text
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
	const char *text;   /* "add rax, 8"; a call or a jump to a name has that as its operand */
	const char *target; /* the name of what it refers to outside the function, or NULL */
	bool shows_target;  /* that name is in `text` already */
	uint32_t jumps_to;  /* the index of an instruction of this listing, or KP_NONE */
	uint32_t loops;     /* how many it is in */
	struct kp_sample_value value;
	bool cold; /* it is in a stretch with few hits or none, and is best folded */

	/* NULL if it is not known. Follow `caller` with kp_lines_at() for the inlined chain. */
	const struct kp_line *line;
};

/* A jump backwards, to an instruction from which that jump can be reached. */
struct kp_loop {
	uint32_t first, last;         /* indices of instructions */
	struct kp_sample_value value; /* of all between them */
};

struct kp_listing {
	const struct kp_module *module;
	const struct kp_function *function;
	struct kp_sample_value value; /* of the whole function */

	/* By address. One starts beyond the end of the last where the code between was not kept. */
	KP_VEC(struct kp_listed_insn) instructions;
	KP_VEC(struct kp_loop) loops; /* by first instruction, the longer first */
	const char *problem;          /* why none of its code is known; or NULL */
};

/* True if code that was not kept lies between this instruction and the next. */
static inline bool kp_listed_insn_ends_piece(const struct kp_listing *listing,
					     const struct kp_listed_insn *listed)
{
	return listed < kp_vec_last(&listing->instructions) &&
	       listed[1].address != listed->address + listed->size;
}

/* loops.c: fills in `loops`, in the listing and in each instruction, from the instructions' `flow`,
 * `jumps_to` and hits. False if memory ran out. */
bool kp_find_loops(struct kp_listing *listing);

/* The innermost of the loops that have about the most hits; NULL if none has any. */
const struct kp_loop *kp_hottest_loop(const struct kp_listing *listing);

#endif
