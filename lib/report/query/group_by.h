/* group_by.h - group the bins of a view by some keys, the largest share first.
 *
 * A group never mixes events. Groups point into the view and its profile, which must outlive them.
 */
#ifndef KP_REPORT_QUERY_GROUP_BY_H
#define KP_REPORT_QUERY_GROUP_BY_H

#include "report/query/keys.h"

enum {
	/* A row with fewer hits could be half or twice as large in the next run. */
	KP_MIN_TRUSTED_HITS = 5
};

struct kp_group {
	const struct kp_bin *bin; /* any of its bins, which all have the same cells */
	struct kp_sample_value value;
	uint64_t kernel_weight;           /* the part of its weight that is in kernel mode */
	double percent;                   /* of its event's total in the view */
	struct kp_sample_value inclusive; /* hits with it on the stack, if selected */
	double inclusive_percent;
};

/* Which bins are grouped. A zeroed selection takes all the bins of the view. */
struct kp_selection {
	bool (*test)(const struct kp_view *view, const struct kp_bin *bin, const void *context);
	const void *context;
	bool one_event;
	uint8_t event;
	const kp_bin_list *bins; /* to group instead of the profile's bins; or NULL */
	bool inclusive;          /* also group the frames of the stacks */
	bool unsorted;           /* leave the groups in the order of their first bins */
};

struct kp_groups {
	KP_VEC(struct kp_group) rows;
	const struct kp_view *view;
	struct kp_grouping grouping;
	struct kp_group rest; /* the sum of the omitted groups; it has no bin */
	size_t rest_count;
	bool inclusive;
	kp_bin_list frames; /* the bins of groups that have only inclusive hits, with those hits */
};

/* True if the bin is in the view and in the selection. */
bool kp_is_selected(const struct kp_view *view, const struct kp_selection *selection,
		    const struct kp_bin *bin);

/* Tests for a selection. */
bool kp_is_zoomed(const struct kp_view *view, const struct kp_bin *bin, const void *unused);
bool kp_is_busy(const struct kp_view *view, const struct kp_bin *bin, const void *unused);
bool kp_has_function(const struct kp_view *view, const struct kp_bin *bin, const void *unused);
bool kp_is_zoomed_function(const struct kp_view *view, const struct kp_bin *bin,
			   const void *unused);

/* On failure *groups is empty. */
int kp_groups_init(struct kp_groups *groups, const struct kp_view *view,
		   const struct kp_grouping *grouping, struct kp_selection selection,
		   struct kp_error *err);

/* Groups only the selection's event, by a valid list of keys. False if memory ran out. */
bool kp_groups_init_by(struct kp_groups *groups, const struct kp_view *view, const char *keys,
		       struct kp_selection selection);

/* Groups by one field, which need not be in any key. False if memory ran out. */
bool kp_groups_init_by_field(struct kp_groups *groups, const struct kp_view *view,
			     const struct kp_field *field, struct kp_selection selection);

void kp_groups_deinit(struct kp_groups *groups);

/* Applies the limits of kp_groups_limit() to any rows, which must be offered in order. */
struct kp_limiter {
	uint64_t top, min_hits;
	uint64_t kept_of[KP_MAX_EVENTS];
};

struct kp_limiter kp_limiter_make(const struct kp_view_options *options, size_t default_top);
bool kp_limiter_keeps(struct kp_limiter *limiter, uint8_t event, uint64_t hits);

/* Applies the view's --top and --min-hits to each event separately. If neither was given, keeps
 * `default_top` groups, less those after the first that are too small to trust; or all groups, if
 * `default_top` is 0. */
void kp_groups_limit(struct kp_groups *groups, size_t default_top);

/* The sum of all the groups, including the omitted groups. */
struct kp_group kp_groups_total(const struct kp_groups *groups);

/* The rows borrow the groups. The caller sets `summarise`, if the format needs it. */
struct kp_rows kp_groups_rows(const struct kp_groups *groups);

#endif
