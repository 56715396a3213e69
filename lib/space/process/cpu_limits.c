#include "space/process/cpu_limits.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"

void kp_cpu_limits_deinit(struct kp_cpu_limits *limits)
{
	kp_vec_deinit(&limits->list);
}

static uint64_t number_in(const char *text)
{
	return text ? (uint64_t)KP_MAX(strtoll(text, NULL, 10), 0LL) : 0;
}

/* No limit is written as "max" or as -1. Both give a quota of 0. */
static void read_quota(struct kp_cpu_hierarchy hierarchy, struct kp_throttling *limit)
{
	const char *mount = hierarchy.mount;
	KP_AUTO_FREE char *quota =
		kp_read_text("%s%s/%s", mount, limit->cgroup,
			     hierarchy.is_version_1 ? "cpu.cfs_quota_us" : "cpu.max");
	KP_AUTO_FREE char *period = hierarchy.is_version_1 ? kp_read_text("%s%s/cpu.cfs_period_us",
									  mount, limit->cgroup)
							   : NULL;
	limit->quota = number_in(quota) * KP_MICROSECOND;
	limit->period = number_in(period || !quota ? period : strchr(quota, ' ')) * KP_MICROSECOND;
}

static void read_counters(struct kp_cpu_hierarchy hierarchy, struct kp_throttling *limit)
{
	KP_AUTO_FREE char *text = kp_read_text("%s%s/cpu.stat", hierarchy.mount, limit->cgroup);
	if (!text)
		return;
	limit->periods = number_in(kp_labelled_value(text, "nr_periods "));
	limit->throttled_periods = number_in(kp_labelled_value(text, "nr_throttled "));
	limit->time =
		hierarchy.is_version_1
			? number_in(kp_labelled_value(text, "throttled_time "))
			: number_in(kp_labelled_value(text, "throttled_usec ")) * KP_MICROSECOND;
}

bool kp_cpu_limits_add(struct kp_cpu_limits *limits, struct kp_cpu_hierarchy hierarchy,
		       const char *path, struct kp_catalog *catalog, uint32_t entry)
{
	struct kp_path ancestor;
	snprintf(ancestor.text, sizeof ancestor.text, "%s", path);
	while (hierarchy.mount) {
		struct kp_throttling limit = { .cgroup = ancestor.text };
		read_quota(hierarchy, &limit);
		if (limit.quota && limit.period) {
			read_counters(hierarchy, &limit);
			if (!kp_reintern(catalog->strings, &limit.cgroup) ||
			    !kp_vec_push(&limits->list,
					 (struct kp_cpu_limit){ hierarchy, entry, limit, limit }))
				return false;
		}
		/* The root has a limit too, if it is the root of a container's cgroup namespace. */
		char *slash = strrchr(ancestor.text, '/');
		if (!slash || strcmp(ancestor.text, "/") == 0)
			break;
		slash[slash == ancestor.text] = '\0';
	}
	return true;
}

void kp_cpu_limits_read(struct kp_cpu_limits *limits)
{
	KP_EACH(limit, &limits->list)
		read_counters(limit->hierarchy, &limit->latest);
}

void kp_cpu_limits_collect(struct kp_cpu_limits *limits, struct kp_catalog *catalog)
{
	kp_cpu_limits_read(limits);
	KP_EACH(limit, &limits->list)
		catalog->cgroups.items[limit->entry].throttling = (struct kp_throttling){ 0 };
	KP_EACH(limit, &limits->list) {
		struct kp_throttling change = limit->latest;
		change.periods = kp_sub_sat(change.periods, limit->start.periods);
		change.throttled_periods =
			kp_sub_sat(change.throttled_periods, limit->start.throttled_periods);
		change.time = kp_sub_sat(change.time, limit->start.time);
		limit->start = limit->latest;
		struct kp_throttling *worst = &catalog->cgroups.items[limit->entry].throttling;
		if (change.time > worst->time)
			*worst = change;
	}
}
