/* call_walk.h - visit the calls of a call tree: the root, then depth first, with callees by name.
 *
 * A tree can have many times as many calls as its profile has frames, because of inlined calls and
 * the frames of keys. So the tree is never built. A call is found when it is visited, and the
 * memory of a walk depends only on the size of the profiles.
 */
#ifndef KP_REPORT_FLAME_CALL_WALK_H
#define KP_REPORT_FLAME_CALL_WALK_H

#include "report/query/calltree.h"

struct kp_call {
	struct kp_frame_label label; /* its strings live as long as the walk */
	uint32_t depth;              /* 0 for the root */
	struct kp_count self[KP_SIDE_COUNT], total[KP_SIDE_COUNT];
};

struct kp_call_walk;

/* The tree must outlive the walk. NULL if memory ran out. */
struct kp_call_walk *kp_call_walk_create(const struct kp_calltree *tree);
void kp_call_walk_destroy(struct kp_call_walk *walk); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_call_walk, kp_call_walk_destroy)

/* Gives the next call. False after the last call, or if memory ran out. The walk then starts again
 * at the root. */
bool kp_call_walk_next(struct kp_call_walk *walk, struct kp_call *call);

/* True if memory ran out. */
bool kp_call_walk_failed(const struct kp_call_walk *walk);

/* Leaves out everything below the call that was just visited. */
void kp_call_walk_skip_callees(struct kp_call_walk *walk);

/* Lists the direct callees of the call that was just visited, in the order of the walk, without
 * visiting them. Sets only their depths and totals. *position starts at 0. False after the last. */
bool kp_call_walk_peek_callee(const struct kp_call_walk *walk, size_t *position,
			      struct kp_call *callee);

#endif
