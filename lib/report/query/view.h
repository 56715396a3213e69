/* view.h - a profile with the options of one report, and the names that it gives to bins. */
#ifndef KP_REPORT_QUERY_VIEW_H
#define KP_REPORT_QUERY_VIEW_H

#include "report/query/zoom.h"

enum {
	KP_DEFAULT_BUCKET_SIZE = 16,
	KP_MIN_EVENT_HITS = 20, /* with fewer samples, the shares of an event say nothing */
	KP_TRUSTED_HITS = 400,  /* with fewer, a share can be wrong by more than five points */
};

/* The command that shows this profile again. The report inserts options between head and tail. */
struct kp_rerun {
	char *head, *tail; /* either may be NULL */
	char *wakeups;     /* the head of a command that shows why the same target waits; or NULL */
	bool from_file;    /* the command reads a file, and does not sample */
};

struct kp_view_options {
	bool idle;            /* idle time gets a row, and counts in the totals */
	uint64_t bucket_size; /* a power of two */
	uint64_t top;         /* 0 if --top was not given */
	uint64_t min_hits;
	KP_VEC(struct kp_zoom) zooms;
	bool annotate, inlined, by_line, by_syscall, by_command;
	bool no_functions; /* none is shown or selected, so they may not have been looked up */
	struct kp_rerun rerun;
};

struct kp_view {
	const struct kp_profile *profile;
	const struct kp_view_options *options;
	struct kp_sample_value totals[KP_MAX_EVENTS]; /* 100% of each event */
	uint64_t busy_hits_of[KP_MAX_EVENTS], busy_weight_of[KP_MAX_EVENTS];
	uint64_t busy_hits; /* of all events: a number of samples, and no base for a share */
	/* The event that a report speaks of first: the first, unless it has too few hits to trust
	 * and another has many more; or the same event on the kind of core that counted most. */
	uint8_t main_event;
	struct kp_profile *limited; /* NULL, or `profile`: see kp_view_limit_rows() */
};

void kp_view_options_deinit(struct kp_view_options *options);

/* The arguments must outlive the view. */
void kp_view_init(struct kp_view *view, const struct kp_profile *profile,
		  const struct kp_view_options *options);

/* Lets a table leave out the rows that have only few inclusive hits, if memory is short. It then
 * adds a warning to `profile`, which must be the view's. */
static inline void kp_view_limit_rows(struct kp_view *view, struct kp_profile *profile)
{
	view->limited = profile;
}

static inline bool kp_view_has_bin(const struct kp_view *view, const struct kp_bin *bin)
{
	return view->options->idle || bin->key.context != KP_CONTEXT_IDLE;
}

/* True if the event has KP_MIN_EVENT_HITS, or if it has any hits and every event is a hit. */
bool kp_view_has_enough_hits(const struct kp_view *view, uint8_t event);

/* True if the event has KP_TRUSTED_HITS, or if it has any hits and every event is a hit. */
bool kp_view_trusts_hits(const struct kp_view *view, uint8_t event);

/* True if a zoom matches the bin's own site, or there is no zoom. */
bool kp_view_is_zoomed(const struct kp_view *view, const struct kp_bin *bin);

/* Equal for bins whose modules form one group. The [jit] modules of all processes are one group,
 * but two files with the same name are not. */
uint64_t kp_view_module_identity(const struct kp_view *view, const struct kp_bin *bin);

/* An identity that keeps all modules apart: the index in the catalog. */
uint64_t kp_view_module_index(const struct kp_view *view, const struct kp_bin *bin);

/* Equal for bins of one function. Bins with no function form one group for each module. */
uint64_t kp_view_function_identity(const struct kp_view *view, const struct kp_bin *bin);

/* Moves a copy of a bin to the nearest frame in another module; false if there is none. A probe's
 * hit moves to the nearest frame outside a wrapper module, or else to its direct caller. */
bool kp_view_to_caller(const struct kp_view *view, struct kp_bin *bin);

/* An unknown module or function, or one lost at the bin cap, has a name in brackets. */
const char *kp_view_module_name(const struct kp_view *view, const struct kp_bin *bin);
const char *kp_view_function_name(const struct kp_view *view, const struct kp_bin *bin);

/* " (assumed)" if the function's name must be marked so, and otherwise "". */
const char *kp_view_assumed_suffix(const struct kp_view *view, const struct kp_bin *bin);

/* The aliases of the bin's function, or NULL. */
const struct kp_aliases *kp_view_aliases(const struct kp_view *view, const struct kp_bin *bin);

/* All that follows a function's name in a sentence: kp_view_assumed_suffix() and kp_aliases_mark().
 * In place of a bare number, the mark is " (shared)".
 */
const char *kp_view_name_mark(const struct kp_view *view, const struct kp_bin *bin, size_t room);

/* The comm of a task in the list; [other] for KP_NONE. */
const char *kp_view_task_name(const kp_task_list *list, uint32_t index);

static inline const char *kp_view_comm(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_view_task_name(&view->profile->catalog.processes, bin->key.process);
}

/* One comm for all the bins of a process, even if the process was renamed. */
const char *kp_view_main_comm(const struct kp_view *view, const struct kp_bin *bin);

/* The main comm, without the CPU and the job that the names of some kernel threads include. */
const char *kp_view_comm_family(const struct kp_view *view, const struct kp_bin *bin);

/* The driver in kernel mode, and otherwise the module. */
const char *kp_view_code_name(const struct kp_view *view, const struct kp_bin *bin);

/* The interned name of the module of the bin's driver; NULL unless that is a loadable driver. */
const char *kp_view_driver_module(const struct kp_view *view, const struct kp_bin *bin);

/* The short id and the host name of a cgroup's container. Each accepts NULL, and may return it. */
const char *kp_view_container(const struct kp_view *view, const struct kp_cgroup *cgroup);
const char *kp_view_container_host(const struct kp_view *view, const struct kp_cgroup *cgroup);

/* True if the target was the whole system, and no filter has removed hits since. */
static inline bool kp_view_is_whole_system(const struct kp_view *view)
{
	return view->profile->run.target_type == KP_TARGET_SYSTEM &&
	       !view->profile->coverage.narrowed;
}

/* The mean number of CPUs that the target kept busy, sampled or not. Negative if that is unknown,
 * because no timer was sampled, or only one mode or some of the CPUs were. */
double kp_view_cpus_used(const struct kp_view *view);

/* True if the target used so little CPU time that its hits cannot explain why it is slow. */
bool kp_view_mostly_waited(const struct kp_view *view);

/* What to say of such a target: "mostly waited" only if it had a process for the whole run. */
const char *kp_view_waiting_words(const struct kp_view *view);

/* The start of the bin's bucket: the aligned address, or the start of the function if that is
 * higher. False if the bin is in no function. */
bool kp_view_bucket(const struct kp_view *view, const struct kp_bin *bin, uint64_t *bucket);

#endif
