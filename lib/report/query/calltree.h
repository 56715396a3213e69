/* calltree.h - the stacks of one event as a tree, from the process down to the sampled function.
 *
 * Frames are identified by name and not by call site, so two calls from one function to another are
 * one node. This also lets a tree hold two profiles, old and new. A named function matches by name.
 * An unnamed function matches by address if both profiles have the same build of its module;
 * otherwise all the unnamed code of the module is lumped into one frame.
 *
 * A zoom keeps the stacks that have a matching frame at any depth.
 *
 * This only defines a tree: flame/call_walk.h visits its calls.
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

struct kp_calltree {
	struct kp_calltree_source source;
	enum kp_unit unit;
	struct kp_count whole[KP_SIDE_COUNT]; /* 100%, whatever is zoomed */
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

/* True if the bin counts in the whole of its side. */
static inline bool kp_calltree_has_bin(const struct kp_calltree *tree, enum kp_side side,
				       const struct kp_bin *bin)
{
	return bin->key.event == tree->source.events[side] &&
	       kp_view_has_bin(tree->source.views[side], bin);
}

static inline struct kp_count kp_calltree_count(const struct kp_calltree *tree,
						struct kp_sample_value value)
{
	uint64_t units = tree->unit == KP_UNIT_BYTES ? value.bytes : value.weight;
	return (struct kp_count){ tree->unit == KP_UNIT_HITS ? value.hits : units, value.hits };
}

#endif
