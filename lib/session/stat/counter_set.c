#include "session/stat/counter_set.h"

#include "base/containers/idmap.h"
#include "base/macros.h"
#include "capture/sys/perf_event_open.h"
#include "session/common/process_scan.h"
#include "space/machine.h"
#include "space/process/cgroups.h"

enum {
	MOST_PASSES = 8
};

struct post {
	struct kp_counters counters;
	size_t lane;
	pid_t found; /* the process, if a search found it */
	bool ended;  /* it is closed after the next reading */
};

struct kp_counter_set {
	const struct kp_request *request;
	const struct kp_counter_plan *plan;
	struct kp_series *series;
	struct kp_machine *machine;
	struct kp_cpuset cpus;
	bool by_cpu; /* a thread needs counters for each CPU */
	KP_VEC(struct post) posts;
	struct kp_count_delta *counts;

	bool searching;
	enum kp_counter_scope found_as;
	struct kp_idmap *found; /* by pid, the last search that saw it */
	struct kp_process_scan scan;
};

static int add_post(struct kp_counter_set *set, struct kp_counter_target vantage, pid_t found,
		    struct kp_error *err)
{
	struct post post = { .found = found };
	KP_EACH(cpu, &set->series->cpus) {
		if ((int)*cpu == vantage.cpu)
			post.lane = (size_t)(cpu - set->series->cpus.items);
	}
	if (!kp_vec_reserve(&set->posts, 1))
		return kp_no_memory(err);
	if (kp_counters_init(&post.counters, set->plan, vantage, err))
		return -1;
	if (post.counters.list.count)
		set->posts.items[set->posts.count++] = post;
	return 0;
}

static int add_posts(struct kp_counter_set *set, enum kp_counter_scope reach, int id, pid_t found,
		     struct kp_error *err)
{
	if (reach != KP_COUNT_CPU && reach != KP_COUNT_CGROUP && !set->by_cpu)
		return add_post(set, (struct kp_counter_target){ reach, id, -1 }, found, err);
	KP_EACH_CPU(cpu, &set->cpus) {
		if (add_post(set, (struct kp_counter_target){ reach, id, (int)cpu }, found, err))
			return -1;
	}
	return 0;
}

static void drop_posts_from(struct kp_counter_set *set, size_t first)
{
	while (set->posts.count > first)
		kp_counters_deinit(&set->posts.items[--set->posts.count].counters);
}

static bool has_new_thread(pid_t pid, const kp_pids *old)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(pid, &tids);
	/* /proc lists the threads in their order of birth. */
	KP_EACH(tid, old) {
		if (tids.count && *tid == *kp_vec_last(&tids))
			return false;
	}
	return tids.count;
}

/* A thread that is born meanwhile may have inherited counters or not, and nothing tells which. So
 * the work is undone, and done again. */
static int attach(struct kp_counter_set *set, pid_t pid, bool found, struct kp_error *err)
{
	size_t first = set->posts.count;
	KP_AUTO_VEC kp_pids tids = { 0 };
	for (int pass = 1; kp_proc_list_threads(pid, &tids); pass++) {
		bool settled = true;
		KP_EACH(tid, &tids) {
			if (add_posts(set, found ? set->found_as : KP_COUNT_DESCENDANTS, *tid,
				      found ? pid : 0, err) == 0 ||
			    err->errnum == ESRCH)
				continue;
			settled = false;
			if (err->errnum != EAGAIN) {
				drop_posts_from(set, first);
				return -1;
			}
		}
		settled = settled && !has_new_thread(pid, &tids);
		if (settled || pass == MOST_PASSES) {
			set->series->gaps.threads_missed |= !settled;
			break;
		}
		drop_posts_from(set, first);
	}
	return 0;
}

static int attach_given(struct kp_counter_set *set, pid_t pid, struct kp_error *err)
{
	if (attach(set, pid, false, err) == 0)
		return 0;
	if (err->errnum == EACCES || err->errnum == EPERM) {
		kp_describe(err, 0,
			    "cannot count process %d: it belongs to another user, or has more "
			    "privileges",
			    pid);
		kp_access_suggest(true, err);
	}
	return -1;
}

static bool descends_from_given(const struct kp_target *target, pid_t pid)
{
	struct kp_proc_stat stat;
	for (; target->pids.count && kp_proc_read_stat(pid, &stat); pid = stat.parent) {
		if (kp_target_has_pid(target, stat.parent))
			return true;
	}
	return false;
}

static int examine(void *context, pid_t pid, struct kp_error *err)
{
	struct kp_counter_set *set = context;
	const struct kp_target *target = &set->request->target;
	struct kp_series_gaps *gaps = &set->series->gaps;
	bool late = set->scan.passes > 1;
	uint64_t *seen = kp_idmap_find(set->found, (uint64_t)pid);
	if (seen)
		*seen = set->scan.passes;
	if (seen || kp_target_has_pid(target, pid) || !kp_machine_wants(set->machine, pid))
		return 0;
	seen = kp_idmap_insert(set->found, (uint64_t)pid);
	if (!seen)
		return kp_no_memory(err);
	*seen = set->scan.passes;
	gaps->name_not_found = false;
	if (late && descends_from_given(target, pid))
		return 0;

	if (attach(set, pid, true, err) == 0)
		gaps->late_processes += late;
	else if (err->errnum == EACCES || err->errnum == EPERM || (late && err->errnum == EMFILE))
		gaps->others_denied = true;
	else
		return -1;
	return 0;
}

static void retire_ended(struct kp_counter_set *set)
{
	KP_EACH(post, &set->posts) {
		const uint64_t *seen = kp_idmap_find(set->found, (uint64_t)post->found);
		if (!post->found || post->ended || (seen && *seen == set->scan.passes))
			continue;
		post->ended = true;
		kp_idmap_remove(set->found, (uint64_t)post->found);
	}
}

int kp_counter_set_search(struct kp_counter_set *set, uint64_t deadline, struct kp_error *err)
{
	int completed = set->searching
				? kp_process_scan_continue(&set->scan, deadline, examine, set, err)
				: 0;
	if (completed > 0)
		retire_ended(set);
	return completed < 0 ? -1 : 0;
}

static int start_searching(struct kp_counter_set *set, struct kp_error *err)
{
	struct perf_event_attr attr = kp_perf_dummy();
	attr.inherit = attr.inherit_thread = 1;
	bool can_keep_apart = kp_perf_try(&attr, 0, -1) == 0;
	set->found_as = can_keep_apart ? KP_COUNT_THREADS : KP_COUNT_DESCENDANTS;
	set->series->gaps.name_not_found = set->request->target.names.count;
	set->searching = true;
	if (kp_counter_set_search(set, UINT64_MAX, err))
		return -1;
	/* Otherwise a process that is found later might have inherited counters already. */
	set->searching = can_keep_apart;
	set->series->gaps.cannot_rescan = !can_keep_apart;
	set->scan.next_pass = 0;
	return 0;
}

static int cover_cgroup(struct kp_counter_set *set, struct kp_error *err)
{
	const char *path = set->request->target.cgroup;
	struct kp_cgroups *cgroups = kp_cgroups_create(path, &set->series->profile.catalog, err);
	if (!cgroups)
		return -1;
	bool usable = kp_cgroups_ids_are_usable(cgroups);
	KP_AUTO_CLOSE int directory = kp_cgroups_open_target(cgroups);
	kp_cgroups_destroy(cgroups);
	if (!usable)
		return start_searching(set, err);
	return directory < 0 ? kp_fail(err, errno, "cannot open cgroup %s", path)
			     : add_posts(set, KP_COUNT_CGROUP, directory, 0, err);
}

static int cover_target(struct kp_counter_set *set, struct kp_error *err)
{
	const struct kp_target *target = &set->request->target;
	if (!kp_target_is_selective(target) && !set->plan->access.every_task)
		return start_searching(set, err);
	if (!kp_target_is_selective(target))
		return target->cgroup ? cover_cgroup(set, err)
				      : add_posts(set, KP_COUNT_CPU, -1, 0, err);
	if (target->command)
		return add_posts(set, KP_COUNT_COMMAND, target->command, 0, err);
	KP_EACH(pid, &target->pids) {
		if (attach_given(set, *pid, err))
			return -1;
	}
	return target->names.count ? start_searching(set, err) : 0;
}

struct kp_counter_set *kp_counter_set_create(const struct kp_request *request,
					     const struct kp_counter_plan *plan,
					     struct kp_series *series, struct kp_error *err)
{
	const struct kp_sampling *wanted = &request->sampling;
	KP_AUTO(kp_counter_set_destroy_p) struct kp_counter_set *set = malloc(sizeof *set);
	if (!set)
		return kp_no_memory_null(err);
	*set = (struct kp_counter_set){
		.request = request,
		.plan = plan,
		.series = series,
		.by_cpu = series->options.per_cpu || kp_cpuset_count(&wanted->cpus),
		.counts = calloc(kp_series_width(series), sizeof *set->counts),
		.found = kp_idmap_create(sizeof(uint64_t)),
		.scan = { .min_interval = 100 * KP_MILLISECOND, .newest_first = true },
	};
	if (!set->counts || !set->found)
		return kp_no_memory_null(err);
	for (size_t i = 0; i < wanted->event_count; i++)
		set->by_cpu |= wanted->events[i].variant_count > 0;
	set->machine = kp_machine_create(&request->target, false, &request->debug_paths,
					 &series->profile.catalog, err);
	struct kp_cpuset online;
	if (!set->machine || kp_cpuset_online(&online, err))
		return NULL;

	set->cpus = kp_cpuset_count(&wanted->cpus) ? wanted->cpus : online;
	KP_EACH_CPU(cpu, &online) {
		if (add_post(set, (struct kp_counter_target){ KP_COUNT_MACHINE, -1, (int)cpu }, 0,
			     err))
			return NULL;
	}
	return cover_target(set, err) ? NULL : KP_TAKE(set);
}

void kp_counter_set_destroy(struct kp_counter_set *set)
{
	if (!set)
		return;
	drop_posts_from(set, 0);
	kp_vec_deinit(&set->posts);
	kp_process_scan_deinit(&set->scan);
	kp_idmap_destroy(set->found);
	kp_machine_destroy(set->machine);
	free(set->counts);
	free(set);
}

const struct kp_count_delta *kp_counter_set_read(struct kp_counter_set *set)
{
	const struct kp_sampling *wanted = &set->request->sampling;
	size_t width = kp_series_width(set->series);
	memset(set->counts, 0, width * sizeof *set->counts);
	size_t kept = 0;
	KP_EACH(post, &set->posts) {
		kp_counters_read(&post->counters, &set->counts[post->lane * wanted->event_count]);
		if (post->ended)
			kp_counters_deinit(&post->counters);
		else
			set->posts.items[kept++] = *post;
	}
	set->posts.count = kept;

	/* While a search has found nobody, the target is doing nothing. */
	for (size_t i = 0; set->searching && i < width; i++)
		set->counts[i].known |=
			!set->counts[i].enabled &&
			!kp_event_is_of_machine(&wanted->events[i % wanted->event_count]);
	return set->counts;
}
