/* view.h - a profile, as one report is to see it. */
#ifndef KP_REPORT_QUERY_VIEW_H
#define KP_REPORT_QUERY_VIEW_H

#include "report/query/zoom.h"

enum {
	KP_DEFAULT_BUCKET_SIZE = 16
};

/* A command that shows the same profile again, in two parts, for options to be put between. */
struct kp_rerun {
	char *head, *tail; /* either may be NULL */
	bool from_file;    /* it samples nothing */
};

struct kp_view_options {
	bool idle;            /* idle time is a row, and part of the whole */
	uint64_t bucket_size; /* a power of two */
	uint64_t top;         /* 0: not asked for */
	uint64_t min_hits;
	KP_VEC(struct kp_zoom) zooms;
	bool annotate, inlined, by_line;
	struct kp_rerun rerun;
};

struct kp_view {
	const struct kp_profile *profile;
	const struct kp_view_options *options;
	struct kp_sample_value totals[KP_MAX_EVENTS]; /* what percentages are of */
	uint64_t busy_hits_of[KP_MAX_EVENTS];
	uint64_t busy_hits; /* of all events */
};

void kp_view_options_deinit(struct kp_view_options *options);

/* The arguments must outlive the view. */
void kp_view_init(struct kp_view *view, const struct kp_profile *profile,
		  const struct kp_view_options *options);

static inline bool kp_view_has_bin(const struct kp_view *view, const struct kp_bin *bin)
{
	return view->options->idle || bin->key.context != KP_CONTEXT_IDLE;
}

/* True if a zoom matches the bin's own site, or there is no zoom. */
bool kp_view_is_zoomed(const struct kp_view *view, const struct kp_bin *bin);

/* Equal for bins whose modules make one row. The [jit] modules of all processes do; two files with
 * one name do not. */
uint64_t kp_view_module_identity(const struct kp_view *view, const struct kp_bin *bin);

/* The same for functions. What has none is one row for each module. */
uint64_t kp_view_function_identity(const struct kp_view *view, const struct kp_bin *bin);

/* Moves a copy of a bin to the nearest frame that is in another module; false if there is none. A
 * probe's hit moves to the nearest that is no go-between, or else to the very nearest. */
bool kp_view_to_caller(const struct kp_view *view, struct kp_bin *bin);

/* The names of what a bin is in. What is not known, or was given up, has a name in brackets. */
const char *kp_view_module_name(const struct kp_view *view, const struct kp_bin *bin);
const char *kp_view_function_name(const struct kp_view *view, const struct kp_bin *bin);

/* True if the name of its function must be marked as assumed. */
const char *kp_view_assumed_suffix(const struct kp_view *view, const struct kp_bin *bin);

/* The name of a task of `list`, or one in brackets. */
const char *kp_view_task_name(const kp_task_list *list, uint32_t index);

/* The start of the bucket that a bin is in: an aligned address, or the start of its function,
 * whichever is higher. False if it is in no function. */
bool kp_view_bucket(const struct kp_view *view, const struct kp_bin *bin, uint64_t *bucket);

#endif
