/* comparison.h - the same table of two views, with the rows that match side by side.
 *
 * Rows match by what stays the same from run to run: names, and not pids, paths or addresses. Only
 * within one build do addresses count, and tell unnamed functions and buckets apart. The profiles
 * should have been aligned: see profile/transform/match_modules.h.
 */
#ifndef KP_REPORT_QUERY_COMPARISON_H
#define KP_REPORT_QUERY_COMPARISON_H

#include "report/query/calltree.h"
#include "report/query/group_by.h"

/* The function that stands for all those without names, in a module that was built anew. */
#define KP_UNNAMED "[unnamed]"

struct kp_change {
	double percent[KP_SIDE_COUNT];
	struct kp_sample_value value[KP_SIDE_COUNT];
	uint8_t events[KP_SIDE_COUNT];
	bool significant;
	size_t first_cell; /* of those that it has, one for each field */
};

struct kp_comparison {
	const struct kp_view *views[KP_SIDE_COUNT];
	struct kp_grouping grouping;
	KP_VEC(struct kp_change) rows; /* the largest change first */
	KP_VEC(struct kp_cell) cells;
	size_t compared, significant; /* rows, before any were cut */
	bool lumped;                  /* some row is KP_UNNAMED */
};

static inline double kp_change_delta(const struct kp_change *change)
{
	return change->percent[KP_SIDE_NEW] - change->percent[KP_SIDE_OLD];
}

/* Compares the events that both have, and fails if there are none. An empty grouping is by
 * function. On failure it must still be given to kp_comparison_deinit(). */
int kp_comparison_init(struct kp_comparison *comparison, const struct kp_view *old,
		       const struct kp_view *new, const struct kp_grouping *grouping,
		       struct kp_error *err);
void kp_comparison_deinit(struct kp_comparison *comparison); /* accepts a zeroed one */

/* The row that grew most among the significant ones, or NULL. */
const struct kp_change *kp_comparison_worst(const struct kp_comparison *comparison);

/* As kp_groups_limit(); a row has as many hits as its larger side. */
void kp_comparison_limit(struct kp_comparison *comparison, size_t usual);

static inline struct kp_cell kp_change_cell(const struct kp_comparison *comparison,
					    const struct kp_change *change, size_t field)
{
	return comparison->cells.items[change->first_cell + field];
}

#endif
