/* stages.h - the state that the finder's stages share. Private to this folder; see finder.h. */
#ifndef KP_CODE_FINDER_STAGES_H
#define KP_CODE_FINDER_STAGES_H

#include "code/finder/finder.h"
#include "code/finder/prologue.h"

#define KP_INDEX_SHIFT 6 /* kp_sweep.index has an entry for each 64 bytes */

enum kp_insn_mark {
	KP_GROWS_STACK = 1 << 0,
	KP_SHRINKS_STACK = 1 << 1,
	KP_KNOWN_CODE = 1 << 2, /* reached by control flow from an anchor */
	KP_IS_DATA = 1 << 3,
	KP_IS_PADDING = 1 << 4,

	KP_ADDRESS_TAKEN = 1 << 5,
	KP_JUMP_TARGET = 1 << 6,
	KP_CASE_TARGET = 1 << 7, /* a jump table leads here */
	KP_IS_ENTRY = 1 << 8,    /* a function certainly starts here */

	/* What precedes the instruction, ignoring padding. */
	KP_AFTER_BARRIER = 1 << 9, /* no fall-through: a jump, return, trap or noreturn call */
	KP_AFTER_CALL = 1 << 10,   /* a call that may return */

	KP_IN_FRAME = 1 << 11,        /* a stack frame is set up here */
	KP_JUMPED_OVER = 1 << 12,     /* a jump within a function crosses its start */
	KP_REACHED = 1 << 13,         /* reachable from the entry of a symbol that has no size */
	KP_LABELLED_INSIDE = 1 << 14, /* between the entry of a function and a label within it */
};

/* An instruction, packed into 12 bytes because a gap may hold tens of millions. */
struct kp_insn {
	uint32_t offset;  /* in the gap */
	int32_t distance; /* to its target */
	uint16_t marks;
	unsigned int size : 4, flow : 4, operand : 3;
	unsigned int rating : 2, rated : 1;
};

struct kp_edge {
	uint32_t from, to; /* indices in `insns` */
};

struct kp_sweep {
	struct kp_finder *finder;
	struct kp_range gap;
	KP_VEC(struct kp_insn) insns;
	uint8_t *anchors; /* a bit for each byte; only during the linear sweep */
	uint32_t *index;  /* the first instruction in each 64 bytes */
	kp_xrefs xrefs;   /* into the gap */
	KP_VEC(struct kp_table_use {
		struct kp_jump_table table;
		uint32_t insn;
	}) tables;
	KP_VEC(struct kp_edge) cases; /* from the user of a jump table to a case, by `from` */
	kp_xrefs far_jumps;           /* jumps from other functions, by target */
};

/* Each stage returns false if memory ran out. */
bool kp_sweep_decode(struct kp_sweep *sweep);
bool kp_sweep_mark_targets(struct kp_sweep *sweep);
bool kp_sweep_resolve_jump_tables(struct kp_sweep *sweep);
bool kp_sweep_resolve_labels(struct kp_sweep *sweep);
bool kp_sweep_classify_jumps(struct kp_sweep *sweep);
bool kp_sweep_split(struct kp_sweep *sweep, kp_found_functions *found);

/* Returns the instruction that starts at an address, or NULL. */
struct kp_insn *kp_sweep_at(const struct kp_sweep *sweep, uint64_t address);

/* kp_rate_entry(), cached in the instruction. */
enum kp_entry_rating kp_sweep_rate(const struct kp_sweep *sweep, struct kp_insn *insn);

/* True if unmistakable padding precedes the instruction and aligns it as a function. */
bool kp_sweep_is_padded(const struct kp_sweep *sweep, const struct kp_insn *insn);

/* Returns the end, up to `limit`, of the contiguous code that an unsized symbol can reach. */
struct kp_insn *kp_sweep_unsized_end(const struct kp_sweep *sweep, const struct kp_function *symbol,
				     struct kp_insn *limit);

static inline uint64_t kp_insn_address(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	return sweep->gap.start + insn->offset;
}

static inline uint64_t kp_insn_target(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	return kp_insn_address(sweep, insn) + (uint64_t)insn->distance;
}

static inline bool kp_insn_jumps(const struct kp_insn *insn)
{
	return (insn->flow == KP_FLOW_JUMP || insn->flow == KP_FLOW_BRANCH) &&
	       insn->operand == KP_OPERAND_CODE && !(insn->marks & KP_IS_DATA);
}

#endif
