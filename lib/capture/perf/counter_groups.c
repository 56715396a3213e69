/* counter_groups.c - find by trial which events can be counted, and which can share a group. */
#include <sched.h>
#include <sys/ioctl.h>

#include "base/macros.h"
#include "capture/events/try_open.h"
#include "capture/perf/counters.h"
#include "capture/sys/perf_event_open.h"

static struct perf_event_attr counting_attr(const struct kp_counter_plan *plan,
					    const struct kp_event *event)
{
	struct perf_event_attr attr = event->attr;
	attr.size = sizeof attr;
	attr.disabled = 1;
	attr.precise_ip = 0;
	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (kp_event_is_uncore(event))
		return attr;
	attr.exclude_user |= !plan->wanted->user_mode;
	attr.exclude_kernel |= !plan->wanted->kernel_mode || !plan->access.kernel_mode;
	attr.exclude_hv |= attr.exclude_kernel;
	return attr;
}

static int check_event(struct kp_counter_plan *plan, size_t index, struct kp_error *err)
{
	const struct kp_event *event = &plan->wanted->events[index];
	struct perf_event_attr *attr = &plan->attrs[index];
	if (kp_plan_check_event(plan->wanted, event, attr, &plan->access, err))
		return -1;
	if (!plan->access.every_task && kp_event_is_uncore(event)) {
		kp_error_set(err, 0, "this user may not count %s, which is of the whole machine",
			     event->name);
		kp_access_suggest(true, err);
		return -1;
	}
	int errnum = kp_event_needs_counter(event) ? kp_event_try(event, attr, &plan->access) : 0;
	return errnum ? kp_event_explain(event, attr, &plan->access, errnum, err) : 0;
}

static uint32_t pmu_of(const struct kp_event *event)
{
	return kp_event_is_core(event) ? PERF_TYPE_RAW : event->attr.type;
}

static int trial_cpu(const struct kp_event *event)
{
	if (kp_event_is_uncore(event))
		return (int)kp_cpuset_next(&event->cpumask, 0);
	return event->variant_count ? (int)kp_cpuset_next(&event->variants[0].cpus, 0)
				    : KP_MAX(sched_getcpu(), 0);
}

/* The kernel accepts any group that fits the PMU, but the group never runs if the NMI watchdog
 * holds a counter that it needs. So enable the group, and check that it runs. */
static bool group_runs(const struct kp_counter_plan *plan, size_t last)
{
	const struct kp_event *events = plan->wanted->events;
	int cpu = trial_cpu(&events[last]);
	int fds[KP_MAX_EVENTS];
	size_t count = 0;
	bool ok = true;
	for (size_t i = 0; i <= last && ok; i++) {
		struct perf_event_attr attr = plan->attrs[i];
		if (plan->group_of[i] != plan->group_of[last] ||
		    !kp_event_config_for_cpu(&events[i], (uint32_t)cpu, &attr))
			continue;
		attr.disabled = count == 0;
		bool cpu_wide = plan->access.every_task;
		fds[count] = kp_perf_open_in(&attr, cpu_wide ? -1 : 0, cpu_wide ? cpu : -1,
					     count ? fds[0] : -1, 0);
		ok = fds[count] >= 0;
		count += ok;
	}
	struct kp_group_reading reading = { 0 };
	ok = ok && count && ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0 &&
	     read(fds[0], &reading, sizeof reading) > 0 && reading.running;
	while (count)
		close(fds[--count]);
	return ok;
}

static bool has_same_modes(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel &&
	       a->exclude_guest == b->exclude_guest && a->exclude_host == b->exclude_host;
}

/* A metric counts in the modes of its leader, and the hardware has each topdown event once. */
static bool fits_topdown_group(const struct kp_counter_plan *plan, size_t index, uint8_t group)
{
	for (size_t i = 0; i < index; i++) {
		if (plan->group_of[i] == group &&
		    (!plan->wanted->events[i].topdown ||
		     !has_same_modes(&plan->attrs[i], &plan->attrs[index]) ||
		     plan->attrs[i].config == plan->attrs[index].config))
			return false;
	}
	return true;
}

static void choose_topdown_group(struct kp_counter_plan *plan, size_t index)
{
	uint8_t group = 1;
	while (!fits_topdown_group(plan, index, group))
		group++;
	plan->group_of[index] = group;
	if (group == plan->group_count)
		plan->group_count++;
}

static void choose_group(struct kp_counter_plan *plan, size_t index)
{
	const struct kp_event *events = plan->wanted->events;
	if (!kp_event_needs_counter(&events[index]) || events[index].free_running)
		return;
	/* Try only the PMU's latest group, because its earlier groups are full. */
	for (size_t i = index; i-- > 0;) {
		if (!plan->group_of[i] || events[i].topdown ||
		    pmu_of(&events[i]) != pmu_of(&events[index]))
			continue;
		plan->group_of[index] = plan->group_of[i];
		if (group_runs(plan, index))
			return;
		break;
	}
	plan->group_of[index] = plan->group_count++;
}

int kp_counter_plan_init(struct kp_counter_plan *plan, const struct kp_sampling *wanted,
			 const struct kp_access *access, struct kp_error *err)
{
	*plan = (struct kp_counter_plan){ .wanted = wanted, .access = *access, .group_count = 1 };
	for (size_t i = 0; i < wanted->event_count; i++) {
		plan->attrs[i] = counting_attr(plan, &wanted->events[i]);
		if (check_event(plan, i, err))
			return -1;
		(wanted->events[i].topdown ? choose_topdown_group : choose_group)(plan, i);
	}
	return 0;
}
