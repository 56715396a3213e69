/* How far the name of a symbol with no size goes. In doubt it stops: code without a name is better
 * than code with the wrong one. */
#include "code/finder/linear_sweep.h"
#include "code/finder/xrefs.h"

/* Each pass follows every forward jump, and one more level of backward ones. */
enum {
	MOST_PASSES = 16
};

struct walk {
	const struct kp_sweep *tract;
	struct kp_insn *start, *limit;
	uint64_t record_end; /* of its unwind record; its start, if it has none */
	bool again;
};

/* Code that another function jumps to, or that has its address taken, may run without this one. */
static bool is_shared(const struct kp_sweep *tract, const struct kp_insn *step)
{
	uint64_t address = kp_insn_address(tract, step);
	return ((step->marks & KP_POINTED_TO) && !(step->marks & KP_CASE)) ||
	       kp_xrefs_into(&tract->far_jumps, (struct kp_range){ address, address + 1 }).count;
}

static void reach(struct walk *walk, const struct kp_insn *from, struct kp_insn *to)
{
	if (!to || to <= walk->start || to >= walk->limit || (to->marks & KP_REACHED) ||
	    is_shared(walk->tract, to))
		return;
	to->marks |= KP_REACHED;
	walk->again |= to < from;
}

/* A plain jump, with no frame, to code that nothing falls into, may be a call of a function with
 * a convention of its own. */
static bool may_leave(const struct kp_insn *from, const struct kp_insn *to)
{
	return to && (to->marks & KP_AFTER_END) && !(from->marks & KP_IN_FRAME) &&
	       from->flow == KP_FLOW_JUMP;
}

static size_t first_case_from(const struct kp_sweep *tract, const struct kp_insn *step)
{
	size_t low = 0;
	for (size_t high = tract->cases.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (&tract->steps.items[tract->cases.items[middle].from] < step)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void spread(struct walk *walk, struct kp_insn *step)
{
	const struct kp_sweep *tract = walk->tract;
	struct kp_insn *steps = tract->steps.items;
	if (kp_flow_continues(step->flow) && step + 1 < walk->limit &&
	    !(step[1].marks & KP_AFTER_END))
		reach(walk, step, step + 1);
	if (kp_insn_jumps(step)) {
		struct kp_insn *to = kp_sweep_at(tract, kp_insn_target(tract, step));
		if (kp_insn_target(tract, step) < walk->record_end || !may_leave(step, to))
			reach(walk, step, to);
	}
	for (size_t i = first_case_from(tract, step);
	     i < tract->cases.count && &steps[tract->cases.items[i].from] == step; i++)
		reach(walk, step, &steps[tract->cases.items[i].to]);
}

struct kp_insn *kp_sweep_unsized_end(const struct kp_sweep *tract, const struct kp_function *symbol,
				     struct kp_insn *limit)
{
	struct kp_insn *start = kp_sweep_at(tract, symbol->start);
	struct walk walk = { tract, start, limit, symbol->end, true };
	start->marks |= KP_REACHED;
	for (int pass = 0; pass < MOST_PASSES && walk.again; pass++) {
		walk.again = false;
		for (struct kp_insn *step = start; step < limit; step++) {
			if (step->marks & KP_REACHED)
				spread(&walk, step);
		}
	}
	struct kp_insn *end = start;
	while (end < limit && (end->marks & (KP_REACHED | KP_PADDING | KP_DATA)))
		end++;
	while (end > start + 1 && !(end[-1].marks & KP_REACHED))
		end--;
	return end;
}
