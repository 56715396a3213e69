/* calltree.h - the stacks of one event as a tree, from the process down to the sampled function.
 *
 * Frames are told apart by what they are called, not by where the call was made, so two calls of
 * one function from another are one node. That is also what lets one tree hold two profiles, an old
 * and a new: a function with a real name matches by that name; one without matches by its address
 * if both profiles have the same build, and otherwise all such code of a module is one frame.
 *
 * A zoom keeps the stacks that pass through what it matches, at any depth.
 */
#ifndef KP_REPORT_QUERY_CALLTREE_H
#define KP_REPORT_QUERY_CALLTREE_H

#include "report/query/frame_label.h"
#include "report/query/keys.h"

enum kp_side {
	KP_SIDE_NEW, /* the only one, unless profiles are compared */
	KP_SIDE_OLD,
	KP_SIDE_COUNT,
};

/* What a tree is made from. */
struct kp_calltree_source {
	const struct kp_view *views[KP_SIDE_COUNT]; /* the old one may be NULL */
	uint8_t events[KP_SIDE_COUNT];
	/* Each of its main columns makes a frame outside the stack. With none, the name of the
	 * process does. */
	const struct kp_grouping *grouping;
};

/* What counts are of. The first that applies is used. */
enum kp_unit {
	KP_UNIT_BYTES,       /* the hits allocated memory */
	KP_UNIT_HITS,        /* all have one period */
	KP_UNIT_NANOSECONDS, /* or their weights differ, or each is a wait: a clock with period 1 */
	KP_UNIT_EVENTS,
};

struct kp_count {
	uint64_t units, hits;
};

static inline void kp_count_add(struct kp_count *sum, struct kp_count part)
{
	sum->units += part.units;
	sum->hits += part.hits;
}

struct kp_call {
	struct kp_frame_label label;
	uint32_t depth;
	uint32_t parent; /* KP_NONE for the root */
	uint32_t end; /* one past the last call below it; its first callee, if any, is next to it */
	struct kp_count self[KP_SIDE_COUNT], total[KP_SIDE_COUNT];
};

struct kp_calltree {
	KP_VEC(struct kp_call) calls; /* the root, then depth first, with callees by name */
	struct kp_calltree_source source;
	enum kp_unit unit;
	struct kp_count whole[KP_SIDE_COUNT]; /* what shares are of; a zoom does not change it */
	struct kp_strings *strings;
};

/* The views must outlive the tree. On failure it must still be given to kp_calltree_deinit(). */
int kp_calltree_init(struct kp_calltree *tree, const struct kp_calltree_source *source,
		     struct kp_error *err);
void kp_calltree_deinit(struct kp_calltree *tree); /* accepts a zeroed tree */

/* One tree for each event. */
typedef KP_VEC(struct kp_calltree) kp_calltrees;

/* If there is an `old` view, only the events that both have; it is a failure if there are none.
 * On failure the forest must still be given to kp_calltrees_deinit(). */
int kp_calltrees_init(kp_calltrees *forest, const struct kp_view *old, const struct kp_view *view,
		      const struct kp_grouping *grouping, struct kp_error *err);
void kp_calltrees_deinit(kp_calltrees *forest);

static inline bool kp_calltree_compares(const struct kp_calltree *tree)
{
	return tree->source.views[KP_SIDE_OLD];
}

static inline const char *kp_calltree_event(const struct kp_calltree *tree)
{
	const struct kp_profile *profile = tree->source.views[KP_SIDE_NEW]->profile;
	return profile->events[tree->source.events[KP_SIDE_NEW]].name;
}

static inline bool kp_calltree_has_waits(const struct kp_calltree *tree)
{
	const struct kp_profile *profile = tree->source.views[KP_SIDE_NEW]->profile;
	const struct kp_profile_event *event = &profile->events[tree->source.events[KP_SIDE_NEW]];
	return event->kind == KP_EVENT_OFF_CPU;
}

/* Walks the indices of the direct callees of the call at `index`. */
#define KP_EACH_CALLEE(callee, tree, index)                                          \
	for (uint32_t callee = (index) + 1; callee < (tree)->calls.items[index].end; \
	     callee = (tree)->calls.items[callee].end)

#endif
