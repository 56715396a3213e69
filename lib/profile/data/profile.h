/* profile.h - the result of a run: all that a report needs, with no descriptor or live process.
 *
 * Hits are counted in bins. A bin refers by index to a site, to the frame of its caller, and to
 * tasks in the catalog; a site refers to a module, a function and a line. Times are in nanoseconds.
 * Strings are interned in the catalog, and live as long as the profile.
 */
#ifndef KP_PROFILE_DATA_PROFILE_H
#define KP_PROFILE_DATA_PROFILE_H

#include <stdio.h>

#include "capture/events/event.h"
#include "code/funcmap/clues.h"
#include "profile/data/bins.h"
#include "profile/data/code_excerpt.h"
#include "profile/data/system_stats.h"
#include "space/model/context.h"
#include "space/model/target.h"

/* Below this share, what is missing changes no conclusion. */
#define KP_NOTABLE_PERCENT 5.0

enum {
	KP_MAX_WARNINGS = 1000
};

struct kp_run {
	const char *host, *kernel, *machine;
	uint32_t cpu_count;
	const char *command_line; /* kprof's own */
	const char *target;       /* in words, for display only */
	enum kp_target_type target_type;
	uint64_t started; /* on CLOCK_REALTIME */
	uint64_t duration;
	bool imported; /* from perf.data: the command line is perf's; missing facts are "" or 0 */
};

struct kp_profile_event {
	const char *name;
	struct kp_rate rate;
	enum kp_event_kind kind;
	uint64_t lost;
	uint64_t throttles, throttled;
	struct kp_event_scope scope;
	double multiplexed; /* the share of time without a counter; weights are scaled for it */
};

/* What the profile could not see. */
struct kp_coverage {
	const char *sampler; /* its name, as --sampler takes it */
	bool traced;         /* sampled with ptrace, so kernel time counts as user time */
	bool kernel_mode_denied;
	bool per_task;           /* CPU-wide events were denied, so brief tasks were missed */
	bool others_denied;      /* some processes of the target could not be attached to */
	const char *remedy;      /* for the four flags above, or NULL */
	uint64_t unsampled;      /* CPU time of the target that is neither hits nor lost samples */
	uint64_t sampled;        /* the rest of that CPU time; both are 0 with no clock event */
	uint64_t recovered;      /* the part of `sampled` that was measured by late ticks */
	uint32_t denied_pid;     /* with `others_denied`: one such process, or 0 */
	uint32_t children;       /* running children that -p left out */
	uint64_t lost_of_others; /* lost samples of other tasks, left out of the events' `lost` */
	bool kept_up;            /* no ring buffer was ever full */
	bool out_of_descriptors; /* some threads were not attached to for this reason */
	bool filtered;           /* the target or the modes exclude some busy time */
	bool one_mode;           /* only user mode or only kernel mode was asked for */
	bool left_by_rename;     /* report -n left a process out while it had another name */
	bool narrowed;           /* filters removed hits after the run */
	bool name_not_found;
	bool has_cycles; /* -e cycles would have worked */
	uint32_t resumed_cpus;
	uint32_t stack_size; /* how much of each stack was to be copied; 0 if not known */
	enum kp_detail least_detail;
};

/* What probes missed, and what they cost the target. */
struct kp_probe_stats {
	uint64_t late_processes, late_threads; /* may have made calls before their probes */
	uint64_t calls;    /* that hit a probe, including nested allocations, which are not hits */
	uint64_t overhead; /* the estimated time that probes added to those calls */
	uint64_t stopped;  /* the time that threads waited for kprof */
};

/* Empty until kp_expand_inlined(). An inlined call is a site but has no frame, since frames would
 * repeat the call on every path to it. */
struct kp_inlined_calls {
	KP_VEC(uint32_t) of_site; /* the call that a site's function was inlined at, or KP_NONE */
	size_t first_site;        /* the sites from this index on are inlined calls */
};

struct kp_profile {
	struct kp_run run;
	KP_VEC(struct kp_run) parts; /* the runs of a merged profile, which `run` summarises */
	struct kp_profile_event events[KP_MAX_EVENTS];
	size_t event_count;
	struct kp_coverage coverage;
	struct kp_probe_stats probe_stats;
	struct kp_system_stats system;
	struct kp_catalog catalog;
	kp_bin_list bins;
	kp_sites sites;
	kp_frames frames;
	struct kp_inlined_calls inlined_calls;
	bool has_stacks;         /* without this, only probes and kernel hits have some callers */
	bool has_unread_modules; /* see top_functions in struct kp_symbolize_extras; never saved */
	bool has_driver_frames;  /* false if a profile was saved before those were recorded */
	kp_functions functions;  /* those that sites refer to; names are ready to show */
	kp_clues clues;          /* about the hottest unnamed functions */
	kp_lines lines;          /* lines and excerpts: see struct kp_symbolize_extras */
	kp_excerpts excerpts;
	KP_VEC(const char *) warnings; /* sentences, without their full stops */
};

int kp_profile_init(struct kp_profile *profile, struct kp_error *err);
void kp_profile_deinit(struct kp_profile *profile); /* accepts a zeroed profile */

/* Removes the hits, statistics and warnings, ready for the next interval. The catalog stays. */
void kp_profile_clear(struct kp_profile *profile);

/* Moves the bins, sites and frames to a profile that has none. False if memory ran out. */
bool kp_profile_take_bins(struct kp_profile *profile, struct kp_bins *bins);

/* Adds a warning, unless it is a duplicate or the list is full. False if memory ran out. */
bool kp_profile_warn(struct kp_profile *profile, const char *format, ...) KP_PRINTF(2, 3);

static inline const struct kp_site *kp_bin_site(const struct kp_profile *profile,
						const struct kp_bin *bin)
{
	return &profile->sites.items[bin->key.site];
}

static inline const struct kp_run *kp_bin_run(const struct kp_profile *profile,
					      const struct kp_bin *bin)
{
	return profile->parts.count ? &profile->parts.items[bin->key.run] : &profile->run;
}

/* For a loop over many bins: prefetches the site of a later bin, since sites are scattered. */
static inline void kp_bins_prefetch(const struct kp_profile *profile, const kp_bin_list *bins,
				    const struct kp_bin *bin)
{
	const size_t distance = 16;
	if ((size_t)(bin - bins->items) + distance < bins->count)
		__builtin_prefetch(&kp_bin_site(profile, bin + distance)->module);
}

/* The site of the inlined call that contains a site, or KP_NONE. */
static inline uint32_t kp_inlined_call_of(const struct kp_profile *profile, uint32_t site)
{
	const struct kp_inlined_calls *calls = &profile->inlined_calls;
	return site < calls->of_site.count ? calls->of_site.items[site] : KP_NONE;
}

/* The address of a bin's site. The site of an inlined call is shared by all the addresses in the
 * call, so a copy that has moved there keeps the address that it came from. */
uint64_t kp_bin_address(const struct kp_profile *profile, const struct kp_bin *bin);

/* Moves a copy of a bin one frame up its stack, so that the accessors below describe the caller.
 * False at the outermost frame. */
bool kp_bin_to_caller(const struct kp_profile *profile, struct kp_bin *bin);

/* Each returns NULL if the bin has no such thing. */
const struct kp_module *kp_bin_module(const struct kp_profile *profile, const struct kp_bin *bin);
const struct kp_driver *kp_bin_driver(const struct kp_profile *profile, const struct kp_bin *bin);
const struct kp_cgroup *kp_bin_cgroup(const struct kp_profile *profile, const struct kp_bin *bin);
const struct kp_function *kp_bin_function(const struct kp_profile *profile,
					  const struct kp_bin *bin);

/* Returns the index of the site's function or, if that was inlined, of the function that contains
 * the code. May be KP_NONE. */
uint32_t kp_site_host(const struct kp_profile *profile, const struct kp_site *site);

static inline uint32_t kp_bin_host(const struct kp_profile *profile, const struct kp_bin *bin)
{
	return kp_site_host(profile, kp_bin_site(profile, bin));
}

static inline const struct kp_function *kp_bin_host_function(const struct kp_profile *profile,
							     const struct kp_bin *bin)
{
	uint32_t host = kp_bin_host(profile, bin);
	return host == KP_NONE ? NULL : &profile->functions.items[host];
}

/* True if the site is in the kernel, or in code that was loaded into it. */
bool kp_bin_is_kernel_code(const struct kp_profile *profile, const struct kp_bin *bin);

/* True for the marker modules: [idle], and [cut] at the end of a truncated stack. */
bool kp_bin_is_marker(const struct kp_profile *profile, const struct kp_bin *bin);

/* True if the weights of the event are nanoseconds. */
static inline bool kp_measures_time(const struct kp_profile_event *event)
{
	return kp_event_traits[event->kind].unit == KP_WEIGHT_NANOSECONDS;
}

static inline bool kp_is_probe(const struct kp_profile_event *event)
{
	return kp_event_traits[event->kind].is_probe;
}

/* False if the bin has at most the kernel's part of a stack, which only the paths of drivers and
 * the key syscall use. */
static inline bool kp_bin_has_stack(const struct kp_profile *profile, const struct kp_bin *bin)
{
	return profile->has_stacks || kp_is_probe(&profile->events[bin->key.event]);
}

bool kp_profile_has_kind(const struct kp_profile *profile, enum kp_event_kind kind);

/* Returns the index of the first event that measures CPU time, or KP_NONE. */
uint32_t kp_profile_timer(const struct kp_profile *profile);
size_t kp_profile_probe_count(const struct kp_profile *profile);

bool kp_find_event(const struct kp_profile *profile, const char *name, uint8_t *index);

/* Counts the event names that both profiles have. If there are none, *err says so. */
size_t kp_count_common_events(const struct kp_profile *old, const struct kp_profile *new,
			      struct kp_error *err);

/* Writes `prefix` and the target's pids, names and cgroup, if it has any. put_comm() may be NULL;
 * it is called after each pid. */
void kp_put_target(const struct kp_target *target, const char *prefix,
		   void (*put_comm)(pid_t pid, FILE *out), FILE *out);

/* Writes any limits on CPUs and modes, such as " on CPUs 0-3, user mode". */
void kp_put_scope(const struct kp_cpuset *cpus, bool user_mode, bool kernel_mode, FILE *out);

/* The approximate memory of the profile's large tables, in bytes. */
size_t kp_profile_memory(const struct kp_profile *profile);

/* The lost samples of all events. */
uint64_t kp_profile_lost(const struct kp_profile *profile);

#endif
