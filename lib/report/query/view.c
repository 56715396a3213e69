#include "report/query/view.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "profile/data/event_scope.h"

#define OTHER "[other]"

/* A target that uses less of one CPU than this, in a run of some length, is mostly waiting. */
static const double min_busy_cpus = 0.1;
static const uint64_t min_telling_duration = 500 * KP_MILLISECOND;

void kp_view_options_deinit(struct kp_view_options *options)
{
	KP_EACH(zoom, &options->zooms)
		kp_zoom_deinit(zoom);
	kp_vec_deinit(&options->zooms);
	free(KP_TAKE(options->rerun.head));
	free(KP_TAKE(options->rerun.tail));
	free(KP_TAKE(options->rerun.wakeups));
}

bool kp_view_has_enough_hits(const struct kp_view *view, uint8_t event)
{
	bool is_exact = view->profile->events[event].rate.period == 1;
	return view->busy_hits_of[event] >= (is_exact ? 1 : KP_MIN_EVENT_HITS);
}

bool kp_view_trusts_hits(const struct kp_view *view, uint8_t event)
{
	bool is_exact = view->profile->events[event].rate.period == 1;
	return view->busy_hits_of[event] >= (is_exact ? 1 : KP_TRUSTED_HITS);
}

static bool is_better_main_event(const struct kp_view *view, uint8_t event)
{
	uint8_t best = view->main_event;
	if (!kp_view_has_enough_hits(view, best))
		return kp_view_has_enough_hits(view, event) ||
		       view->busy_hits_of[event] > view->busy_hits_of[best];
	if (kp_is_same_on_other_cores(view->profile, best, event))
		return kp_view_has_enough_hits(view, event) &&
		       view->busy_weight_of[event] > view->busy_weight_of[best];
	/* Four times the hits halve the error. */
	return !kp_view_trusts_hits(view, best) &&
	       (view->busy_hits_of[event] >= KP_TRUSTED_HITS ||
		view->busy_hits_of[event] >= 4 * view->busy_hits_of[best]);
}

void kp_view_init(struct kp_view *view, const struct kp_profile *profile,
		  const struct kp_view_options *options)
{
	*view = (struct kp_view){ .profile = profile, .options = options };
	KP_EACH(bin, &profile->bins) {
		if (!kp_view_has_bin(view, bin))
			continue;
		kp_sample_value_add(&view->totals[bin->key.event], bin->value);
		uint64_t busy = bin->key.context == KP_CONTEXT_IDLE ? 0 : bin->value.hits;
		view->busy_hits_of[bin->key.event] += busy;
		view->busy_weight_of[bin->key.event] += busy ? bin->value.weight : 0;
		view->busy_hits += busy;
	}
	for (uint8_t event = 1; event < profile->event_count; event++) {
		if (is_better_main_event(view, event))
			view->main_event = event;
	}
}

bool kp_view_is_zoomed(const struct kp_view *view, const struct kp_bin *bin)
{
	KP_EACH(zoom, &view->options->zooms) {
		if (kp_zoom_has_bin(zoom, view->profile, bin))
			return true;
	}
	return view->options->zooms.count == 0;
}

uint64_t kp_view_module_index(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_bin_site(view->profile, bin)->module;
}

uint64_t kp_view_module_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return module && module->kind != KP_MODULE_FILE ? (uintptr_t)module->name
							: kp_bin_site(view->profile, bin)->module;
}

uint64_t kp_view_function_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_site *site = kp_bin_site(view->profile, bin);
	if (site->function != KP_NONE)
		return site->function;
	/* A module's identity is a pointer or an index, so its top bits are free. */
	return (site->address == KP_ANY_ADDRESS ? UINT64_C(3) : 2) << 62 |
	       kp_view_module_identity(view, bin);
}

static bool leave_module(const struct kp_view *view, struct kp_bin *bin)
{
	uint64_t module = kp_view_module_identity(view, bin);
	while (kp_bin_to_caller(view->profile, bin)) {
		if (kp_view_module_identity(view, bin) != module)
			return true;
	}
	return false;
}

bool kp_view_to_caller(const struct kp_view *view, struct kp_bin *bin)
{
	const struct kp_profile *profile = view->profile;
	const struct kp_profile_event *event = &profile->events[bin->key.event];
	bool probe = kp_is_probe(event);
	if (!probe)
		return profile->has_stacks && leave_module(view, bin);
	const struct kp_module *probed = kp_bin_module(profile, bin);
	struct kp_bin outer = *bin;
	while (kp_bin_to_caller(profile, &outer) && !kp_bin_is_marker(profile, &outer)) {
		if (!kp_module_is_wrapper(kp_bin_module(profile, &outer), probed,
					  event->kind == KP_EVENT_ALLOC)) {
			*bin = outer;
			return true;
		}
	}
	return kp_bin_to_caller(profile, bin);
}

const char *kp_view_module_name(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return module ? module->name : OTHER;
}

const char *kp_view_function_name(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	if (function)
		return function->name;
	if (kp_bin_is_marker(view->profile, bin))
		return kp_view_module_name(view, bin);
	return kp_bin_site(view->profile, bin)->address == KP_ANY_ADDRESS ? OTHER : KP_UNKNOWN;
}

const char *kp_view_assumed_suffix(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	/* kallsyms is nearly complete for the core kernel, so that gets one note instead. */
	bool assumed = function && function->bounded_by == KP_BOUNDS_ASSUMED &&
		       kp_bin_module(view->profile, bin)->kind != KP_MODULE_KERNEL;
	return assumed ? " (assumed)" : "";
}

const struct kp_aliases *kp_view_aliases(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	return function ? function->aliases : NULL;
}

const char *kp_view_name_mark(const struct kp_view *view, const struct kp_bin *bin, size_t room)
{
	const char *assumed = kp_view_assumed_suffix(view, bin);
	const struct kp_aliases *aliases = kp_view_aliases(view, bin);
	bool is_brief = kp_aliases_distinct(aliases) && !kp_aliases_fit_in_words(aliases, room);
	KP_AUTO_FREE char *mark = is_brief ? strdup(" (shared)") : kp_aliases_mark(aliases, room);
	return kp_internf(view->profile->catalog.strings, "%s%s", assumed, mark ?: "") ?: assumed;
}

const char *kp_view_task_name(const kp_task_list *list, uint32_t index)
{
	return index == KP_NONE ? OTHER : list->items[index].name;
}

const char *kp_view_main_comm(const struct kp_view *view, const struct kp_bin *bin)
{
	const kp_task_list *processes = &view->profile->catalog.processes;
	const char *name =
		bin->key.process == KP_NONE ? NULL : processes->items[bin->key.process].main_name;
	return name ?: kp_view_comm(view, bin);
}

const char *kp_view_comm_family(const struct kp_view *view, const struct kp_bin *bin)
{
	const char *comm = kp_view_main_comm(view, bin);
	return kp_starts_with(comm, "kworker/")     ? "kworker"
	       : kp_starts_with(comm, "ksoftirqd/") ? "ksoftirqd"
						    : comm;
}

const char *kp_view_code_name(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	return driver ? driver->name : kp_view_module_name(view, bin);
}

const char *kp_view_driver_module(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_catalog *catalog = &view->profile->catalog;
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	const char *bracketed = driver ? kp_internf(catalog->strings, "[%s]", driver->name) : NULL;
	for (size_t i = 0; bracketed && i < catalog->modules.count; i++) {
		if (catalog->modules.items[i].name == bracketed)
			return bracketed;
	}
	return NULL;
}

const char *kp_view_container(const struct kp_view *view, const struct kp_cgroup *cgroup)
{
	return cgroup && cgroup->container
		       ? kp_internf(view->profile->catalog.strings, "%.*s",
				    KP_SHORT_CONTAINER_ID_LENGTH, cgroup->container)
		       : NULL;
}

/* A container may have several cgroups, and the name may have been read from only one. */
const char *kp_view_container_host(const struct kp_view *view, const struct kp_cgroup *cgroup)
{
	KP_EACH(other, &view->profile->catalog.cgroups) {
		if (cgroup && other->container == cgroup->container && other->container_host)
			return other->container_host;
	}
	return NULL;
}

double kp_view_cpus_used(const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	const struct kp_coverage *coverage = &profile->coverage;
	/* A target may have been busy on a CPU that was left out. */
	bool is_partial = profile->system.cpus.count < profile->run.cpu_count &&
			  !kp_view_is_whole_system(view);
	uint32_t timer = kp_profile_timer(profile);
	if (!profile->run.duration || profile->run.imported || coverage->one_mode || is_partial ||
	    timer == KP_NONE)
		return -1;
	uint64_t used = coverage->narrowed ? view->busy_weight_of[timer]
					   : coverage->sampled + coverage->unsampled;
	return (double)used / (double)profile->run.duration;
}

bool kp_view_mostly_waited(const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	double used = kp_view_cpus_used(view);
	if (used < 0 || used >= min_busy_cpus || profile->run.duration < min_telling_duration ||
	    profile->coverage.name_not_found || profile->coverage.left_by_rename)
		return false;
	KP_EACH(bin, &profile->bins) {
		const struct kp_cgroup *cgroup = kp_bin_cgroup(profile, bin);
		if (cgroup && kp_throttling_is_notable(&cgroup->throttling))
			return false;
	}
	return true;
}

const char *kp_view_waiting_words(const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	enum kp_target_type type = profile->run.target_type;
	bool ran_throughout = !profile->coverage.narrowed &&
			      (type == KP_TARGET_COMMAND || type == KP_TARGET_PIDS);
	return ran_throughout ? "mostly waited" : "hardly ran";
}

bool kp_view_bucket(const struct kp_view *view, const struct kp_bin *bin, uint64_t *bucket)
{
	const struct kp_function *function = kp_bin_host_function(view->profile, bin);
	if (function)
		*bucket = KP_MAX(kp_bin_address(view->profile, bin) &
					 ~(view->options->bucket_size - 1),
				 function->start);
	return function;
}
