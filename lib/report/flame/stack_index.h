/* stack_index.h - order the stacks of one side of a call tree, so that they can be read from the
 * outermost frame inwards.
 *
 * The stacks are sorted by the frames that the grouping puts above them, and then by their callers,
 * depth first. Within a group, the stacks that pass through one frame are therefore one range.
 */
#ifndef KP_REPORT_FLAME_STACK_INDEX_H
#define KP_REPORT_FLAME_STACK_INDEX_H

#include "report/flame/call_labels.h"

struct kp_stack_range {
	uint32_t first, end;
};

/* The arrays by frame have one more entry, which stands for KP_NONE. */
struct kp_stack_index {
	const struct kp_profile *profile;
	bool has_callers;

	uint32_t *preorder;     /* by frame: its position in a depth-first walk */
	uint32_t *first_callee; /* by frame: where its callees start in `callees` */
	uint32_t *callees;

	uint32_t *bins;          /* by stack: the index of its bin */
	uint32_t *sites;         /* by stack: the site of its bin, for sequential access */
	uint32_t *caller_orders; /* by stack: the preorder of its innermost caller */
	struct kp_count *before; /* by stack: the sum of the earlier stacks */

	uint32_t *first_of_group; /* by group, with one more entry */
	size_t group_count;
};

/* Indexes the bins that the tree has, and adds the labels of their keys. False if memory ran out.
 * Call kp_stack_index_deinit() even after a failure. */
bool kp_stack_index_init(struct kp_stack_index *index, struct kp_call_labels *labels,
			 enum kp_side side);
void kp_stack_index_deinit(struct kp_stack_index *index); /* accepts a zeroed index */

/* The stacks of a range that is not empty must pass through `frame`, which may be KP_NONE. Returns
 * the frame that the first stack has next, and shortens the range to the stacks that have it too.
 * Returns KP_NONE if the first stack has only its sampled site next; the range is then that stack.
 */
uint32_t kp_stack_index_descend(const struct kp_stack_index *index, uint32_t frame,
				struct kp_stack_range *range);

static inline const struct kp_bin *kp_stack_index_bin(const struct kp_stack_index *index,
						      uint32_t stack)
{
	return &index->profile->bins.items[index->bins[stack]];
}

static inline struct kp_count kp_stack_index_sum(const struct kp_stack_index *index,
						 struct kp_stack_range range)
{
	struct kp_count low = index->before[range.first];
	struct kp_count high = index->before[range.end];
	return (struct kp_count){ high.units - low.units, high.hits - low.hits };
}

#endif
