/* loops.c - find the loops of a listing. */
#include "base/macros.h"
#include "report/annotate/listing.h"

static const double dominant_share = 0.8;

/* Testing a backward jump walks the instructions that it spans. After MAX_WALKED instructions in
 * one listing, only jumps shorter than SHORT_LOOP are tested. */
enum {
	MAX_WALKED = 1 << 26,
	SHORT_LOOP = 64,
};

/* Compilers put rare cases after the end of a function and jump back, so most backward jumps are
 * not loops. A jump is a loop only if control can flow from its destination down to the jump. */
static bool can_reach(const struct kp_listing *listing, uint32_t first, uint32_t last,
		      bool *reached)
{
	memset(&reached[first], 0, (last - first + 1) * sizeof *reached);
	reached[first] = true;
	for (uint32_t i = first; i < last; i++) {
		const struct kp_listed_insn *insn = &listing->instructions.items[i];
		bool is_switch =
			insn->flow == KP_FLOW_JUMP && insn->jumps_to == KP_NONE && !insn->target;
		if (kp_insn_precedes_gap(listing, insn) || (reached[i] && is_switch))
			return is_switch && reached[i];
		if (!reached[i])
			continue;
		if (insn->jumps_to > i && insn->jumps_to <= last)
			reached[insn->jumps_to] = true;
		reached[i + 1] |= kp_flow_continues(insn->flow);
	}
	return reached[last];
}

static int by_first(const void *first, const void *second)
{
	const struct kp_loop *a = first;
	const struct kp_loop *b = second;
	return KP_COMPARE(a->first, b->first) ?: KP_COMPARE(b->last, a->last);
}

static struct kp_loop loop_of(const struct kp_listing *listing, uint32_t first, uint32_t last)
{
	struct kp_loop loop = { first, last, { 0 } };
	for (uint32_t i = first; i <= last; i++)
		kp_sample_value_add(&loop.value, listing->instructions.items[i].value);
	return loop;
}

static bool dominates(const struct kp_loop *loop, uint64_t weight)
{
	return loop->value.hits && (double)loop->value.weight >= dominant_share * (double)weight;
}

/* The last jump to a destination closes the loop, and the other jumps only continue it. But if most
 * iterations end at an early jump, that short path is of interest, and also counts as a loop. */
static bool is_hot_shortcut(const struct kp_loop *loop, const struct kp_loop *whole)
{
	return dominates(loop, whole->value.weight) &&
	       2 * (loop->last - loop->first) < whole->last - whole->first;
}

bool kp_find_loops(struct kp_listing *listing)
{
	size_t count = listing->instructions.count;
	KP_AUTO_FREE bool *reached = calloc(count + 1, sizeof *reached);
	/* For each instruction, the shortest loop yet that starts there; `last` is 0 if none. */
	KP_AUTO_FREE struct kp_loop *starting = calloc(count + 1, sizeof *starting);
	if (!reached || !starting)
		return false;

	size_t walked = 0;
	for (uint32_t last = (uint32_t)count; last-- > 0;) {
		uint32_t first = listing->instructions.items[last].jumps_to;
		if (first > last || (walked > MAX_WALKED && last - first >= SHORT_LOOP))
			continue;
		walked += last - first;
		struct kp_loop loop = loop_of(listing, first, last);
		if ((starting[first].last && !is_hot_shortcut(&loop, &starting[first])) ||
		    !can_reach(listing, first, last, reached))
			continue;
		starting[first] = loop;
		for (uint32_t i = first; i <= last; i++)
			listing->instructions.items[i].loops++;
		if (!kp_vec_push(&listing->loops, loop))
			return false;
	}
	kp_vec_sort(&listing->loops, by_first);
	return true;
}

const struct kp_loop *kp_hottest_loop(const struct kp_listing *listing)
{
	uint64_t max = 0;
	KP_EACH(loop, &listing->loops)
		max = KP_MAX(max, loop->value.weight);
	const struct kp_loop *best = NULL;
	KP_EACH(loop, &listing->loops) {
		if (dominates(loop, max) &&
		    (!best || loop->last - loop->first < best->last - best->first))
			best = loop;
	}
	return best;
}
