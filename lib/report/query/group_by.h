/* group_by.h - group the bins of a view into rows, largest share first. */
#ifndef KP_REPORT_QUERY_GROUP_BY_H
#define KP_REPORT_QUERY_GROUP_BY_H

#include "report/query/keys.h"

struct kp_group {
	const struct kp_bin *bin; /* any one of its bins; the grouping's fields agree on them all */
	struct kp_sample_value value;
	uint64_t kernel_weight; /* the part of its weight that is in kernel mode */
	double percent;         /* of its event's total in the view */
	struct kp_sample_value
		inclusive; /* the hits with it anywhere on their stacks, if asked for */
	double inclusive_percent;
};

/* Which bins go into a table. A zeroed selection lets all through. */
struct kp_selection {
	bool (*test)(const struct kp_view *view, const struct kp_bin *bin, const void *context);
	const void *context;
	bool one_event;
	uint8_t event;
	const kp_bin_list *bins; /* to be grouped in place of the profile's; or NULL */
	bool inclusive;          /* the frames of their stacks go in too */
};

struct kp_groups {
	KP_VEC(struct kp_group) rows;
	const struct kp_view *view;
	struct kp_grouping grouping;
	struct kp_group rest; /* the sum of the rows that were cut; it has no bin */
	size_t rest_count;
	bool inclusive;
	kp_bin_list frames; /* the bins of rows that have inclusive hits alone */
};

/* Tests for a selection. */
bool kp_is_zoomed(const struct kp_view *view, const struct kp_bin *bin, const void *unused);
bool kp_is_busy(const struct kp_view *view, const struct kp_bin *bin, const void *unused);
bool kp_has_function(const struct kp_view *view, const struct kp_bin *bin, const void *unused);
bool kp_is_zoomed_function(const struct kp_view *view, const struct kp_bin *bin,
			   const void *unused);

/* On failure *table is empty. */
int kp_groups_init(struct kp_groups *table, const struct kp_view *view,
		   const struct kp_grouping *grouping, struct kp_selection selection,
		   struct kp_error *err);

/* The same for the selection's event alone, and keys that are known to be good. False if memory ran
 * out. */
bool kp_groups_init_by(struct kp_groups *table, const struct kp_view *view, const char *keys,
		       struct kp_selection selection);

void kp_groups_deinit(struct kp_groups *table);

/* Decides which rows stay, as they come by in order. */
struct kp_limiter {
	uint64_t top, min_hits;
	uint64_t kept_of[KP_MAX_EVENTS];
};

/* See kp_groups_limit(). */
struct kp_limiter kp_limiter_make(const struct kp_view_options *options, size_t usual);
bool kp_limiter_keeps(struct kp_limiter *cutter, uint8_t event, uint64_t hits);

/* Applies the view's --top and --min-hits, to each event apart. If neither was given, keeps
 * `usual` rows; or all, if that is 0. */
void kp_groups_limit(struct kp_groups *table, size_t usual);

/* The sum of all its rows, cut or not. */
struct kp_group kp_groups_total(const struct kp_groups *table);

/* The table as a sheet, which refers to it. */
struct kp_rows kp_groups_rows(const struct kp_groups *table);

#endif
