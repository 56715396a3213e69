/* comparison.h - group two views by the same keys, and pair the groups that match.
 *
 * Groups match by what is stable from run to run: names, and not pids, paths or addresses. Only
 * within one build do addresses identify unnamed functions and buckets. See enum kp_match. Call
 * kp_match_modules() on the profiles first.
 */
#ifndef KP_REPORT_QUERY_COMPARISON_H
#define KP_REPORT_QUERY_COMPARISON_H

#include "report/query/calltree.h"
#include "report/query/group_by.h"

/* Stands for all the unnamed functions of a rebuilt module. */
#define KP_UNNAMED "[unnamed]"

struct kp_change {
	double percent[KP_SIDE_COUNT];
	struct kp_sample_value value[KP_SIDE_COUNT];
	uint8_t events[KP_SIDE_COUNT];
	bool significant;
	size_t first_cell; /* an index in `cells`; a row has one cell for each field */
};

struct kp_comparison {
	const struct kp_view *views[KP_SIDE_COUNT];
	struct kp_grouping grouping;
	KP_VEC(struct kp_change) rows; /* the largest change first */
	KP_VEC(struct kp_cell) cells;
	size_t compared, significant; /* counts of rows, before kp_comparison_limit() */
	bool lumped;                  /* some row is KP_UNNAMED */
};

static inline double kp_change_delta(const struct kp_change *change)
{
	return change->percent[KP_SIDE_NEW] - change->percent[KP_SIDE_OLD];
}

/* Compares the events that both views have, and fails if there are none. An empty grouping means by
 * function. Call kp_comparison_deinit() even after a failure. */
int kp_comparison_init(struct kp_comparison *comparison, const struct kp_view *old,
		       const struct kp_view *new, const struct kp_grouping *grouping,
		       struct kp_error *err);
void kp_comparison_deinit(struct kp_comparison *comparison); /* accepts a zeroed comparison */

/* The significant row that grew most, or NULL. */
const struct kp_change *kp_comparison_worst(const struct kp_comparison *comparison);

/* As kp_groups_limit(); a row has as many hits as its larger side. */
void kp_comparison_limit(struct kp_comparison *comparison, size_t default_top);

static inline struct kp_cell kp_change_cell(const struct kp_comparison *comparison,
					    const struct kp_change *change, size_t field)
{
	return comparison->cells.items[change->first_cell + field];
}

#endif
