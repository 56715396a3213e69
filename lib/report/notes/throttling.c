/* throttling.c - the note on cgroups that a limit on CPU time held back. */
#include <inttypes.h>

#include "report/notes/notes.h"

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

/* Returns the cgroup with hits that was throttled longest, apart from those under the same limit as
 * a cgroup that has been listed. NULL if there is none. */
static const struct kp_cgroup *next_throttled(const struct kp_view *view,
					      const struct kp_cgroup *const *listed, size_t count)
{
	const struct kp_cgroup *worst = NULL;
	KP_EACH(bin, &view->profile->bins) {
		const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, bin);
		bool is_worse = cgroup && kp_throttling_is_notable(&cgroup->throttling) &&
				(!worst || cgroup->throttling.time > worst->throttling.time);
		for (size_t i = 0; is_worse && i < count; i++)
			is_worse = cgroup->throttling.cgroup != listed[i]->throttling.cgroup;
		worst = is_worse ? cgroup : worst;
	}
	return worst;
}

const struct kp_cgroup *kp_most_throttled(const struct kp_view *view)
{
	return next_throttled(view, NULL, 0);
}

void kp_notes_on_throttling(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_cgroup *listed[MAX_LISTED];
	for (size_t count = 0; count < MAX_LISTED; count++) {
		const struct kp_cgroup *cgroup = listed[count] =
			next_throttled(view, listed, count);
		if (!cgroup)
			return;
		const struct kp_throttling *throttling = &cgroup->throttling;
		const char *container = kp_view_container(view, cgroup);
		kp_notes_alert(notes, count ? NULL : "Raise the limit, or give it less to do.",
			       "%s %s was throttled in %" PRIu64 " of %" PRIu64
			       " periods, and waited %s in all, because %s limited to %s.",
			       container ? "Container" : "Cgroup", container ?: throttling->cgroup,
			       throttling->throttled_periods, throttling->periods,
			       kp_format_time(throttling->time).text,
			       container && !strstr(throttling->cgroup, cgroup->container)
				       ? "a cgroup above it is"
				       : "it is",
			       kp_format_limit(throttling).text);
	}
}
