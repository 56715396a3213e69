/* loops.c - find the loops of a listing. */
#include "base/macros.h"
#include "report/annotate/listing.h"

static const double most_of = 0.8;

/* Each jump backwards takes a walk over its stretch. Once those of a listing have covered this many
 * instructions, only the short ones are looked at. */
enum {
	MOST_WALKED = 1 << 26,
	SHORT_STRETCH = 64,
};

/* A compiler puts a rare case after the end of a function, and jumps back from it: so most jumps
 * backwards are no loops. One is if control can get from its destination down to it. */
static bool can_reach(const struct kp_listing *listing, uint32_t first, uint32_t last,
		      bool *reached)
{
	memset(&reached[first], 0, (last - first + 1) * sizeof *reached);
	reached[first] = true;
	for (uint32_t i = first; i < last; i++) {
		const struct kp_listed_insn *listed = &listing->instructions.items[i];
		bool is_switch = listed->flow == KP_FLOW_JUMP && listed->jumps_to == KP_NONE &&
				 !listed->target;
		if (kp_listed_insn_ends_piece(listing, listed) || (reached[i] && is_switch))
			return is_switch && reached[i];
		if (!reached[i])
			continue;
		if (listed->jumps_to > i && listed->jumps_to <= last)
			reached[listed->jumps_to] = true;
		reached[i + 1] |= kp_flow_continues(listed->flow);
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

static bool has_most_of(const struct kp_loop *loop, uint64_t weight)
{
	return loop->value.hits && (double)loop->value.weight >= most_of * (double)weight;
}

/* Of the jumps to one place, the last closes the loop, and the others only continue it. But where
 * most turns end early, that short way round is what the reader is after, so it is a loop too. */
static bool is_short_way(const struct kp_loop *loop, const struct kp_loop *whole)
{
	return has_most_of(loop, whole->value.weight) &&
	       2 * (loop->last - loop->first) < whole->last - whole->first;
}

bool kp_find_loops(struct kp_listing *listing)
{
	size_t count = listing->instructions.count;
	KP_AUTO_FREE bool *reached = calloc(count + 1, sizeof *reached);
	/* The shortest so far that starts at each instruction; `last` is 0 if there is none. */
	KP_AUTO_FREE struct kp_loop *starting = calloc(count + 1, sizeof *starting);
	if (!reached || !starting)
		return false;

	size_t walked = 0;
	for (uint32_t last = (uint32_t)count; last-- > 0;) {
		uint32_t first = listing->instructions.items[last].jumps_to;
		if (first > last || (walked > MOST_WALKED && last - first >= SHORT_STRETCH))
			continue;
		walked += last - first;
		struct kp_loop loop = loop_of(listing, first, last);
		if ((starting[first].last && !is_short_way(&loop, &starting[first])) ||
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
	uint64_t most = 0;
	KP_EACH(loop, &listing->loops)
		most = KP_MAX(most, loop->value.weight);
	const struct kp_loop *best = NULL;
	KP_EACH(loop, &listing->loops) {
		if (has_most_of(loop, most) &&
		    (!best || loop->last - loop->first < best->last - best->first))
			best = loop;
	}
	return best;
}
