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

/* A row does not store its cells. They are those of one of its bins, unless a bit for the field is
 * set in `empty_cells` or `unnamed_cells`. */
struct kp_change {
	uint64_t hits[KP_SIDE_COUNT];
	union {
		uint64_t weight[KP_SIDE_COUNT]; /* only while the rows are being made */
		double percent[KP_SIDE_COUNT];
	};
	uint64_t empty_cells, unnamed_cells;
	uint32_t bin; /* an index in the profile of `side` */
	uint8_t side;
	uint8_t events[KP_SIDE_COUNT];
	bool significant;
};

struct kp_comparison {
	const struct kp_view *views[KP_SIDE_COUNT];
	struct kp_grouping grouping;
	KP_VEC(struct kp_change) rows; /* the largest change first */
	size_t compared, significant;  /* counts of rows, before kp_comparison_limit() */
	bool lumped;                   /* some row is KP_UNNAMED */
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

struct kp_cell kp_change_cell(const struct kp_comparison *comparison,
			      const struct kp_change *change, size_t field);

#endif
