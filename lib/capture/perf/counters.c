#include "capture/perf/counters.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/events/try_open.h"
#include "capture/sys/perf_event_open.h"

enum {
	/* In place of an event: a counter that is there only for its running time. */
	STOPWATCH = KP_MAX_EVENTS,
	MOST_READS = 3,
};

/* Two groups are read one after the other, so their times may differ by this much for no reason. */
static const uint64_t reading_skew = 50 * KP_MICROSECOND;

static bool is_on_thread(struct kp_counter_target vantage)
{
	return vantage.reach == KP_COUNT_DESCENDANTS || vantage.reach == KP_COUNT_COMMAND ||
	       vantage.reach == KP_COUNT_THREADS;
}

/* The kernel counts a thread's event as enabled wherever the thread runs, though the event is for
 * one CPU. The first group, which never waits, tells how long the thread was there. */
static bool needs_stopwatch(const struct kp_counters *counters)
{
	return is_on_thread(counters->vantage) && counters->vantage.cpu >= 0 &&
	       counters->plan->group_count > 1;
}

static int explain(const struct kp_counters *counters, uint32_t event, int errnum,
		   struct kp_error *err)
{
	const struct kp_counter_plan *plan = counters->plan;
	if (errnum == EMFILE) {
		kp_describe(err, errnum, "cannot open a counter");
		kp_hint(err, "Raise the limit with ulimit -n, count fewer events, or use --cgroup, "
			     "which needs no descriptors for each thread.");
	} else if (event == STOPWATCH || errnum == ESRCH) {
		kp_describe(err, errnum, "cannot open a counter");
	} else {
		kp_event_explain(&plan->wanted->events[event], &plan->attrs[event], &plan->access,
				 errnum, err);
	}
	return -1;
}

/* The group's leader is list[first], which is this counter if the list ends before that. */
static int add_counter(struct kp_counters *counters, size_t first, uint32_t event,
		       struct perf_event_attr attr, struct kp_error *err)
{
	struct kp_counter_target vantage = counters->vantage;
	bool leads = first == counters->list.count;
	attr.disabled = leads;
	attr.enable_on_exec = leads && vantage.reach == KP_COUNT_COMMAND;
	attr.inherit = is_on_thread(vantage);
	attr.inherit_thread = vantage.reach == KP_COUNT_THREADS;
	KP_AUTO_CLOSE int fd = kp_keep_fd_if_spare(kp_perf_open_in(
		&attr, vantage.id, vantage.cpu, leads ? -1 : counters->list.items[first].fd,
		vantage.reach == KP_COUNT_CGROUP ? PERF_FLAG_PID_CGROUP : 0));
	/* A thread that has just forked may have swapped its events for its child's copies. */
	if (fd < 0 && errno == EINVAL && !leads && attr.inherit)
		return kp_fail(err, EAGAIN, "cannot count thread %d", vantage.id);
	if (fd < 0)
		return explain(counters, event, errno, err);
	if (!kp_vec_push(&counters->list,
			 (struct kp_counter){ .fd = fd, .event = event, .pace = -1 }))
		return kp_no_memory(err);
	kp_take_fd(&fd);
	counters->list.items[first].members++;
	return 0;
}

static bool belongs_at(const struct kp_event *event, struct kp_counter_target vantage,
		       struct perf_event_attr *attr)
{
	if (vantage.reach == KP_COUNT_MACHINE)
		return kp_cpuset_has(&event->cpumask, (uint32_t)vantage.cpu);
	return !kp_event_is_of_machine(event) && kp_event_adapt(event, (uint32_t)vantage.cpu, attr);
}

/* The kernel refuses while a task that has inherited the group has only a part of it. */
static bool read_group(const struct kp_counter *leader, struct kp_group_reading *reading)
{
	for (int attempt = 0; attempt < MOST_READS; attempt++) {
		if (read(leader->fd, reading, sizeof *reading) > 0)
			return reading->members == leader->members;
	}
	return false;
}

static int open_group(struct kp_counters *counters, uint8_t group, struct kp_error *err)
{
	const struct kp_counter_plan *plan = counters->plan;
	size_t first = counters->list.count;
	for (uint32_t event = 0; event < plan->wanted->event_count; event++) {
		struct perf_event_attr attr = plan->attrs[event];
		if (plan->group_of[event] == group &&
		    belongs_at(&plan->wanted->events[event], counters->vantage, &attr) &&
		    add_counter(counters, first, event, attr, err))
			return -1;
	}
	if (!counters->list.count && needs_stopwatch(counters)) {
		struct perf_event_attr attr = kp_perf_dummy();
		attr.read_format = plan->attrs[0].read_format;
		if (add_counter(counters, first, STOPWATCH, attr, err))
			return -1;
	}
	if (first == counters->list.count || counters->vantage.reach == KP_COUNT_COMMAND)
		return 0;

	const struct kp_counter *leader = &counters->list.items[first];
	struct kp_group_reading reading;
	if (ioctl(leader->fd, PERF_EVENT_IOC_ENABLE, 0))
		return explain(counters, leader->event, errno, err);
	return read_group(leader, &reading) ? 0 : kp_fail(err, EAGAIN, "cannot read a counter");
}

int kp_counters_init(struct kp_counters *counters, const struct kp_counter_plan *plan,
		     struct kp_counter_target vantage, struct kp_error *err)
{
	*counters = (struct kp_counters){ .plan = plan, .vantage = vantage };
	for (uint8_t group = 0; group < plan->group_count; group++) {
		if (open_group(counters, group, err)) {
			kp_counters_deinit(counters);
			return -1;
		}
	}
	return 0;
}

void kp_counters_deinit(struct kp_counters *counters)
{
	KP_EACH(counter, &counters->list)
		close(counter->fd);
	kp_vec_deinit(&counters->list);
}

struct kp_count_delta kp_counter_advance(struct kp_counter *counter, uint64_t count,
					 uint64_t enabled, uint64_t running)
{
	/* A count can seem to go back while an ending child hands its share to its parent. */
	uint64_t growth = kp_sub_sat(count, counter->count);
	counter->count += growth;
	if (running)
		counter->pace = (double)growth / (double)running;
	uint64_t waited = kp_sub_sat(enabled, running);
	return (struct kp_count_delta){
		.value = growth + (uint64_t)round(KP_MAX(counter->pace, 0.0) * (double)waited),
		.enabled = running + waited,
		.running = running,
		.known = !waited || counter->pace >= 0,
	};
}

/* Adds a group's counts to the sums, and returns how long it ran. `most` limits its time enabled.
 */
static uint64_t advance_group(struct kp_counter *leader, uint64_t most, struct kp_count_delta *sums)
{
	struct kp_group_reading now;
	if (!read_group(leader, &now))
		return 0; /* and its counts go to the next reading */
	uint64_t enabled = kp_sub_sat(now.enabled, leader->enabled);
	uint64_t running = kp_sub_sat(now.running, leader->running);
	leader->enabled += enabled;
	leader->running += running;
	if (most < enabled)
		enabled = most < running + reading_skew ? running : most;
	for (size_t i = 0; i < leader->members && leader->event != STOPWATCH; i++)
		kp_count_delta_add(&sums[leader[i].event],
				   kp_counter_advance(&leader[i], now.counts[i], enabled, running));
	return running;
}

void kp_counters_read(struct kp_counters *counters, struct kp_count_delta *sums)
{
	uint64_t most = UINT64_MAX;
	KP_EACH(leader, &counters->list) {
		if (!leader->members)
			continue;
		bool never_waits =
			leader->event == STOPWATCH || !counters->plan->group_of[leader->event];
		uint64_t ran = advance_group(leader, never_waits ? 0 : most, sums);
		if (never_waits && needs_stopwatch(counters))
			most = ran;
	}
}
