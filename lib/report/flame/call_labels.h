/* call_labels.h - number the labels of a call tree's frames, and sort them once.
 *
 * A label is known by its index. Labels that are one call in the tree have the same rank.
 */
#ifndef KP_REPORT_FLAME_CALL_LABELS_H
#define KP_REPORT_FLAME_CALL_LABELS_H

#include "report/query/calltree.h"

struct kp_call_labels {
	const struct kp_calltree *tree;
	struct kp_strings *strings;
	struct kp_dense_map list;
	KP_VEC(uint32_t) of_site[KP_SIDE_COUNT];
	const char *old_process; /* a name for all processes of the old side, or NULL */
	uint32_t *ranks;         /* by label, in order of name; set by kp_call_labels_rank() */
};

/* The functions that return bool give false if memory ran out. */

/* Labels every site. Call kp_call_labels_deinit() even after a failure. */
bool kp_call_labels_init(struct kp_call_labels *labels, const struct kp_calltree *tree);
void kp_call_labels_deinit(struct kp_call_labels *labels);

/* Gives the next of the frames that the tree's grouping puts above a bin's stack, or KP_NONE after
 * the last. *position starts at 0, and is advanced. */
bool kp_call_labels_next_key(struct kp_call_labels *labels, enum kp_side side,
			     const struct kp_bin *bin, uint16_t *position, uint32_t *label);

/* No label may be added after this. */
bool kp_call_labels_rank(struct kp_call_labels *labels);

struct kp_frame_label kp_call_labels_at(const struct kp_call_labels *labels, uint32_t label);

#endif
