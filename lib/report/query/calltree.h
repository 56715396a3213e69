/* calltree.h - the stacks of one event as a tree, from the process down to the sampled function.
 *
 * Frames are identified by name and not by call site, so two calls from one function to another are
 * one node. This also lets a tree hold two profiles, old and new. A named function matches by name.
 * An unnamed function matches by address if both profiles have the same build of its module;
 * otherwise all the unnamed code of the module is lumped into one frame.
 *
 * A zoom keeps the stacks that have a matching frame at any depth.
 */
#ifndef KP_REPORT_QUERY_CALLTREE_H
#define KP_REPORT_QUERY_CALLTREE_H

#include "report/query/frame_label.h"
#include "report/query/keys.h"

enum kp_side {
	KP_SIDE_NEW, /* the only side, unless profiles are compared */
	KP_SIDE_OLD,
	KP_SIDE_COUNT,
};

struct kp_calltree_source {
	const struct kp_view *views[KP_SIDE_COUNT]; /* the old view may be NULL */
	uint8_t events[KP_SIDE_COUNT];
	/* Each major column adds a frame above the stack. If NULL or empty, the comm is added. */
	const struct kp_grouping *grouping;
};

/* The unit of kp_count.units. The first that applies is used. */
enum kp_unit {
	KP_UNIT_BYTES,       /* the hits allocated memory */
	KP_UNIT_HITS,        /* all hits have the same period */
	KP_UNIT_NANOSECONDS, /* a time event with unequal periods, or waits */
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
	uint32_t end;    /* one past the last call of its subtree, which directly follows it */
	struct kp_count self[KP_SIDE_COUNT], total[KP_SIDE_COUNT];
};

struct kp_calltree {
	KP_VEC(struct kp_call) calls; /* the root, then depth first, with callees by name */
	struct kp_calltree_source source;
	enum kp_unit unit;
	struct kp_count whole[KP_SIDE_COUNT]; /* 100%, whatever is zoomed */
	struct kp_strings *strings;
};

/* One tree for each event. */
typedef KP_VEC(struct kp_calltree) kp_calltrees;

/* The views must outlive the trees. With an `old` view, makes trees only for the events that both
 * views have, and fails if there are none. Call kp_calltrees_deinit() even after a failure. */
int kp_calltrees_init(kp_calltrees *trees, const struct kp_view *old, const struct kp_view *view,
		      const struct kp_grouping *grouping, struct kp_error *err);
void kp_calltrees_deinit(kp_calltrees *trees);

static inline bool kp_calltree_compares(const struct kp_calltree *tree)
{
	return tree->source.views[KP_SIDE_OLD];
}

static inline const struct kp_profile_event *kp_calltree_event(const struct kp_calltree *tree)
{
	return &tree->source.views[KP_SIDE_NEW]->profile->events[tree->source.events[KP_SIDE_NEW]];
}

/* Walks the indices of the direct callees of the call at `index`. */
#define KP_EACH_CALLEE(callee, tree, index)                                          \
	for (uint32_t callee = (index) + 1; callee < (tree)->calls.items[index].end; \
	     callee = (tree)->calls.items[callee].end)

#endif
