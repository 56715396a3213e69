/* unsized_extent.c - find where a symbol with no size ends, by following control flow from it.
 *
 * In doubt the function ends early: code with no name is better than code with the wrong name.
 */
#include "code/finder/stages.h"

/* Each pass follows every forward jump, and one more level of backward ones. */
enum {
	MAX_PASSES = 16
};

struct walk {
	const struct kp_sweep *sweep;
	struct kp_insn *start, *limit;
	uint64_t fde_end; /* of the symbol's FDE; the symbol's start if it has no FDE */
	bool again;
};

/* Code may run without this function if another function jumps to it or its address is taken. */
static bool is_shared(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	uint64_t address = kp_insn_address(sweep, insn);
	return ((insn->marks & KP_ADDRESS_TAKEN) && !(insn->marks & KP_CASE_TARGET)) ||
	       kp_xrefs_into(&sweep->far_jumps, (struct kp_range){ address, address + 1 }).count;
}

static void reach(struct walk *walk, const struct kp_insn *from, struct kp_insn *to)
{
	if (!to || to <= walk->start || to >= walk->limit || (to->marks & KP_REACHED) ||
	    is_shared(walk->sweep, to))
		return;
	to->marks |= KP_REACHED;
	walk->again |= to < from;
}

/* An unconditional jump with no frame, to code that nothing falls into, may be a tail call of a
 * function that has its own calling convention. */
static bool may_be_tail_call(const struct kp_insn *from, const struct kp_insn *to)
{
	return to && (to->marks & KP_AFTER_BARRIER) && !(from->marks & KP_IN_FRAME) &&
	       from->flow == KP_FLOW_JUMP;
}

static size_t first_case_from(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	size_t low = 0;
	for (size_t high = sweep->cases.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (&sweep->insns.items[sweep->cases.items[middle].from] < insn)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void reach_successors(struct walk *walk, struct kp_insn *insn)
{
	const struct kp_sweep *sweep = walk->sweep;
	struct kp_insn *insns = sweep->insns.items;
	if (kp_flow_continues(insn->flow) && insn + 1 < walk->limit &&
	    !(insn[1].marks & KP_AFTER_BARRIER))
		reach(walk, insn, insn + 1);
	if (kp_insn_jumps(insn)) {
		struct kp_insn *to = kp_sweep_at(sweep, kp_insn_target(sweep, insn));
		if (kp_insn_target(sweep, insn) < walk->fde_end || !may_be_tail_call(insn, to))
			reach(walk, insn, to);
	}
	for (size_t i = first_case_from(sweep, insn);
	     i < sweep->cases.count && &insns[sweep->cases.items[i].from] == insn; i++)
		reach(walk, insn, &insns[sweep->cases.items[i].to]);
}

struct kp_insn *kp_sweep_unsized_end(const struct kp_sweep *sweep, const struct kp_function *symbol,
				     struct kp_insn *limit)
{
	struct kp_insn *start = kp_sweep_at(sweep, symbol->start);
	struct walk walk = { sweep, start, limit, symbol->end, true };
	start->marks |= KP_REACHED;
	for (struct kp_insn *insn = start + 1; insn < limit && (insn->marks & KP_LABELLED_INSIDE);
	     insn++)
		insn->marks |= KP_REACHED;
	for (int pass = 0; pass < MAX_PASSES && walk.again; pass++) {
		walk.again = false;
		for (struct kp_insn *insn = start; insn < limit; insn++) {
			if (insn->marks & KP_REACHED)
				reach_successors(&walk, insn);
		}
	}
	struct kp_insn *end = start;
	while (end < limit && (end->marks & (KP_REACHED | KP_IS_PADDING | KP_IS_DATA)))
		end++;
	while (end > start + 1 && !(end[-1].marks & KP_REACHED))
		end--;
	return end;
}
