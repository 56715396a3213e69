#include "session/stat/stat.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/process/priority.h"
#include "session/stat/counter_set.h"

/* Readings are handed on in batches this far apart, which costs less than one at a time. */
static const uint64_t chore_interval = 50 * KP_MILLISECOND;

struct counting {
	const struct kp_request *request;
	const struct kp_run_hooks *observer;
	struct kp_series_sink sink;
	struct kp_series *series;
	struct kp_counter_set *roster;
	struct kp_stop_conditions vigil;
	struct kp_priority_boost haste;
	uint64_t start;
	uint64_t next_chores;
};

static void counting_deinit(struct counting *counting)
{
	kp_priority_boost_end(&counting->haste);
	kp_stop_conditions_deinit(&counting->vigil);
	kp_counter_set_destroy(counting->roster);
}

/* Returns 1 if the run is over, 0 if it is not, or -1. */
static int sleep_until(struct counting *counting, uint64_t deadline, enum kp_ending *ending,
		       struct kp_error *err)
{
	struct kp_stop_conditions *vigil = &counting->vigil;
	struct timespec timeout = kp_timespec(kp_sub_sat(deadline, kp_now()));
	if (ppoll(vigil->polled.items, vigil->polled.count, &timeout, NULL) < 0 && errno != EINTR)
		return kp_fail(err, errno, "cannot wait for the next reading");
	return kp_stop_conditions_is_over(vigil, ending);
}

/* The counters are read one group after another, so the reading is dated at its middle. */
static const struct kp_count_delta *read_counters(struct counting *counting, uint64_t *when)
{
	uint64_t before = kp_now();
	const struct kp_count_delta *counts = kp_counter_set_read(counting->roster);
	uint64_t taken = kp_now() - before;
	counting->series->slowest_reading = KP_MAX(counting->series->slowest_reading, taken);
	*when = before + taken / 2;
	return counts;
}

static int take_reading(struct counting *counting, struct kp_error *err)
{
	const struct kp_clock *clock = counting->series->options.clock;
	uint64_t when;
	const struct kp_count_delta *counts = read_counters(counting, &when);
	uint64_t elapsed = when - counting->start;
	uint64_t time = clock ? when + kp_clock_offset(clock->id) : elapsed;
	return kp_series_add(counting->series, elapsed, time, counts) ? 0 : kp_no_memory(err);
}

static void show_progress(const struct counting *counting, struct kp_progress progress)
{
	const struct kp_run_hooks *observer = counting->observer;
	progress.elapsed = kp_now() - counting->start;
	if (observer->progress)
		observer->progress(observer->context, &progress);
}

static int do_chores(struct counting *counting, struct kp_error *err)
{
	struct kp_series *series = counting->series;
	counting->next_chores = kp_now() + chore_interval;
	kp_priority_boost_review(&counting->haste);
	show_progress(counting, (struct kp_progress){ .sampling = true,
						      .planned = counting->request->duration });
	if (!counting->sink.take || !series->ticks.count)
		return 0;
	int status = counting->sink.take(counting->sink.context, series, err);
	series->ticks.count = series->counts.count = 0;
	return status;
}

static int follow_grid(struct counting *counting, enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_series *series = counting->series;
	uint64_t end = counting->request->duration ?: UINT64_MAX;
	/* Between close ticks, the chores wait for one and cause no wakeup of their own. */
	bool close_ticks = series->options.interval && series->options.interval <= chore_interval;
	for (uint64_t due = KP_MIN(kp_series_due(series), end);;) {
		uint64_t wake = KP_MIN(due, kp_now() - counting->start + chore_interval);
		int over = sleep_until(counting, counting->start + wake, ending, err);
		bool is_due = kp_now() - counting->start >= due;
		if (over < 0 || ((over || is_due) && take_reading(counting, err)))
			return -1;
		if (over || series->profile.run.duration >= end)
			return 0;

		due = KP_MIN(kp_series_due(series), end);
		if ((!close_ticks || kp_now() >= counting->next_chores) && do_chores(counting, err))
			return -1;
		uint64_t now = kp_now();
		uint64_t spare = KP_MIN(kp_sub_sat(due, now - counting->start), chore_interval);
		if (kp_counter_set_search(counting->roster, now + spare / 2, err))
			return -1;
	}
}

/* Returns 1 if the run ended before the delay did, 0 if not, or -1. */
static int wait_out_delay(struct counting *counting, enum kp_ending *ending, struct kp_error *err)
{
	counting->start = kp_now();
	uint64_t end = counting->start + counting->request->delay;
	int over = kp_stop_conditions_release(&counting->vigil, err);
	while (!over && kp_now() < end) {
		show_progress(counting,
			      (struct kp_progress){ .planned = counting->request->delay });
		over = kp_counter_set_search(counting->roster, end, err)
			       ?: sleep_until(counting, KP_MIN(end, kp_now() + chore_interval),
					      ending, err);
	}
	counting->series->gaps.late_processes = 0;
	return over;
}

static int run(struct counting *counting, enum kp_ending *ending, struct kp_error *err)
{
	struct kp_series *series = counting->series;
	uint64_t delay = counting->request->delay;
	int over = delay ? wait_out_delay(counting, ending, err) : 0;
	if (over < 0)
		return -1;
	if (series->options.interval)
		kp_priority_boost_begin(&counting->haste);
	read_counters(counting, &counting->start);
	series->profile.run.started = counting->start + kp_clock_offset(CLOCK_REALTIME);
	if (over)
		return 0;
	return (delay ? 0 : kp_stop_conditions_release(&counting->vigil, err))
		       ?: follow_grid(counting, ending, err);
}

static int describe_gaps(const struct kp_counter_plan *plan, const struct kp_cpuset *online,
			 struct kp_series *series, struct kp_error *err)
{
	struct kp_series_gaps *gaps = &series->gaps;
	struct kp_cpuset online_now;
	if (kp_cpuset_online(&online_now, err))
		return -1;
	for (size_t i = 0; i < series->profile.event_count; i++) {
		struct kp_count_delta total = kp_series_total(series, i);
		if (kp_count_delta_is_scaled(&total))
			series->profile.events[i].multiplexed =
				1 - (double)total.running / (double)total.enabled;
	}
	gaps->cpus_changed = memcmp(online, &online_now, sizeof online_now) != 0;
	gaps->kernel_mode_denied = plan->wanted->kernel_mode && !plan->access.kernel_mode;
	if (!gaps->kernel_mode_denied && (!gaps->others_denied || plan->access.every_task))
		return 0;
	struct kp_error refusal;
	kp_access_suggest(gaps->others_denied, &refusal);
	gaps->remedy = kp_intern(series->profile.catalog.strings, refusal.hint);
	return gaps->remedy ? 0 : kp_no_memory(err);
}

int kp_stat_run(const struct kp_request *request, const struct kp_run_hooks *observer,
		struct kp_series_sink sink, struct kp_series *series, enum kp_ending *ending,
		struct kp_error *err)
{
	struct kp_access access;
	struct kp_counter_plan plan;
	struct kp_cpuset online;
	kp_raise_descriptor_limit();
	if (kp_request_check(request, err) || kp_request_describe(request, &series->profile, err) ||
	    kp_cpuset_online(&online, err) || kp_access_detect(&access, err) ||
	    kp_counter_plan_init(&plan, &request->sampling, &access, err))
		return -1;
	series->narrowed = !kp_target_is_whole_system(&request->target) ||
			   kp_cpuset_count(&request->sampling.cpus);
	series->may_be_scaled = plan.group_count > 1;

	KP_AUTO(counting_deinit)
	struct counting counting = {
		.request = request, .observer = observer, .sink = sink, .series = series
	};
	if (!kp_stop_conditions_init(&counting.vigil, request))
		return kp_no_memory(err);
	kp_stop_conditions_heed(&counting.vigil, observer);
	counting.roster = kp_counter_set_create(request, &plan, series, err);
	*ending = KP_ENDING_TIME_UP;
	if (!counting.roster || run(&counting, ending, err))
		return -1;
	return describe_gaps(&plan, &online, series, err);
}
