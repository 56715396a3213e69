/* throttling.c - the note on cgroups that a limit on CPU time held back. */
#include <inttypes.h>

#include "base/macros.h"
#include "report/notes/notes.h"
#include "report/query/share.h"

enum {
	MAX_LISTED = 3
};

struct kp_number_text kp_format_limit(const struct kp_throttling *throttling)
{
	struct kp_number_text result;
	double cpus = (double)throttling->quota / (double)(throttling->period ?: 1);
	snprintf(result.text, sizeof result.text, "%.4g CPU%s", cpus, cpus == 1 ? "" : "s");
	return result;
}

static int by_time(const void *first, const void *second)
{
	const struct kp_throttling *a = &((const struct kp_cgroup *)first)->throttling;
	const struct kp_throttling *b = &((const struct kp_cgroup *)second)->throttling;
	return KP_COMPARE(b->time, a->time) ?: strcmp(a->cgroup, b->cgroup);
}

static bool is_same_limit(const struct kp_throttling *a, const struct kp_throttling *b)
{
	return a->cgroup == b->cgroup && a->quota == b->quota && a->period == b->period;
}

static bool is_throttled(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, bin);
	return cgroup && cgroup->throttling.cgroup;
}

static uint64_t entry_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return (uintptr_t)kp_bin_cgroup(view->profile, bin);
}

/* Cgroups that share a limit are listed once, as the busiest of them. Each was watched from its
 * first hit, so the longest time is the most complete. */
bool kp_list_throttled(const struct kp_view *view, kp_cgroup_list *list)
{
	KP_AUTO_VEC kp_shares cgroups = { 0 };
	if (!kp_shares_by(&cgroups, view, entry_identity,
			  (struct kp_selection){ .test = is_throttled }))
		return false;
	KP_EACH(share, &cgroups) {
		const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, share->bin);
		size_t at = 0;
		while (at < list->count &&
		       !is_same_limit(&list->items[at].throttling, &cgroup->throttling))
			at++;
		if (at == list->count && !kp_vec_push(list, *cgroup))
			return false;
		if (cgroup->throttling.time > list->items[at].throttling.time)
			list->items[at].throttling = cgroup->throttling;
	}
	kp_vec_sort(list, by_time);
	return true;
}

struct kp_cgroup kp_most_throttled(const struct kp_view *view)
{
	KP_AUTO_VEC kp_cgroup_list list = { 0 };
	kp_list_throttled(view, &list);
	KP_EACH(cgroup, &list) {
		if (kp_throttling_is_notable(&cgroup->throttling))
			return *cgroup;
	}
	return (struct kp_cgroup){ 0 };
}

void kp_notes_on_throttling(struct kp_notes *notes, const struct kp_view *view)
{
	KP_AUTO_VEC kp_cgroup_list list = { 0 };
	notes->failed |= !kp_list_throttled(view, &list);
	size_t count = 0;
	KP_EACH(cgroup, &list) {
		if (!kp_throttling_is_notable(&cgroup->throttling) || count++ >= MAX_LISTED)
			continue;
		const struct kp_throttling *throttling = &cgroup->throttling;
		const char *container = kp_view_container(view, cgroup);
		kp_notes_alert(notes, count > 1 ? NULL : "Raise the limit, or reduce the load.",
			       "%s %s was throttled for %s, because %s limited to %s. It reached "
			       "the limit in %" PRIu64 " of %" PRIu64 " periods of %s.",
			       container ? "Container" : "Cgroup", container ?: throttling->cgroup,
			       kp_format_time(throttling->time).text,
			       container && !strstr(throttling->cgroup, cgroup->container)
				       ? "a cgroup above it is"
				       : "it is",
			       kp_format_limit(throttling).text, throttling->throttled_periods,
			       throttling->periods, kp_format_time(throttling->period).text);
	}
}
