#include "session/stat/stat.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/process/priority.h"
#include "session/stat/counter_set.h"

/* Readings go to the sink in batches this far apart, which costs less than one at a time. */
#define FLUSH_INTERVAL (50 * KP_MILLISECOND)

struct stat_session {
	struct kp_series_sink sink;
	struct kp_series *series;
	struct kp_counter_set *set;
	struct kp_run_loop loop;
	struct kp_priority_boost boost;
};

static void stat_session_deinit(struct stat_session *session)
{
	kp_priority_boost_end(&session->boost);
	kp_run_loop_deinit(&session->loop);
	kp_counter_set_destroy(session->set);
}

/* The counters are read one group after another, so the reading is dated at its middle. */
static const struct kp_count_delta *read_counters(struct stat_session *session, uint64_t *when)
{
	uint64_t before = kp_now();
	const struct kp_count_delta *counts = kp_counter_set_read(session->set);
	uint64_t taken = kp_now() - before;
	session->series->slowest_reading = KP_MAX(session->series->slowest_reading, taken);
	*when = before + taken / 2;
	return counts;
}

static int take_reading(struct stat_session *session, struct kp_error *err)
{
	const struct kp_clock *clock = session->series->options.clock;
	uint64_t when;
	const struct kp_count_delta *counts = read_counters(session, &when);
	uint64_t elapsed = when - session->loop.start;
	uint64_t time = clock ? when + kp_clock_offset(clock->id) : elapsed;
	return kp_series_add(session->series, elapsed, time, counts) ? 0 : kp_no_memory(err);
}

static int start(void *context, uint64_t *time, struct kp_error *err)
{
	(void)err;
	struct stat_session *session = context;
	struct kp_series *series = session->series;
	series->coverage.late_processes = 0;
	if (series->options.interval)
		kp_priority_boost_begin(&session->boost);
	read_counters(session, time);
	series->profile.run.started = *time + kp_clock_offset(CLOCK_REALTIME);
	return 0;
}

/* The time of the next reading, or during the delay, of its end. */
static uint64_t next_reading(const struct stat_session *session)
{
	const struct kp_run_loop *loop = &session->loop;
	uint64_t due = loop->progress.sampling ? kp_series_due(session->series) : UINT64_MAX;
	return loop->start + KP_MIN(due, loop->end - loop->start);
}

static bool prepare_wait(void *session, kp_pollfds *polled, uint64_t *deadline)
{
	(void)polled;
	*deadline = KP_MIN(next_reading(session), kp_now() + FLUSH_INTERVAL);
	return true;
}

static int flush(struct stat_session *session, struct kp_error *err)
{
	struct kp_series *series = session->series;
	kp_priority_boost_check(&session->boost);
	if (!session->sink.take || !series->ticks.count)
		return 0;
	int status = session->sink.take(session->sink.context, series, err);
	series->ticks.count = series->counts.count = 0;
	return status;
}

static int service(void *context, bool maintain, struct kp_error *err)
{
	struct stat_session *session = context;
	if (!session->loop.progress.sampling)
		return kp_counter_set_scan(session->set, session->loop.end, err);

	bool batches = session->series->options.interval <= FLUSH_INTERVAL;
	if ((kp_now() >= next_reading(session) && take_reading(session, err)) ||
	    ((maintain || !batches) && flush(session, err)))
		return -1;
	/* Scanning /proc must not delay the next reading. */
	uint64_t now = kp_now();
	uint64_t spare = KP_MIN(kp_sub_sat(next_reading(session), now), FLUSH_INTERVAL);
	return kp_counter_set_scan(session->set, now + spare / 2, err);
}

static int finish(void *context, struct kp_error *err)
{
	struct stat_session *session = context;
	struct kp_run_loop *loop = &session->loop;
	if (!loop->progress.sampling)
		return start(session, &loop->start, err);
	/* A reading that began just before the end may be dated after it, and is then the last. */
	bool has_last = loop->start + session->series->profile.run.duration >= loop->end;
	return has_last ? 0 : take_reading(session, err);
}

static int describe_gaps(const struct kp_counter_plan *plan, const struct kp_cpuset *online,
			 struct kp_series *series, struct kp_error *err)
{
	struct kp_series_coverage *gaps = &series->coverage;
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
	struct kp_error advice;
	kp_access_suggest(gaps->others_denied, &advice);
	gaps->remedy = kp_intern(series->profile.catalog.strings, advice.hint);
	return gaps->remedy ? 0 : kp_no_memory(err);
}

int kp_stat_run(const struct kp_request *request, const struct kp_run_hooks *hooks,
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

	static const struct kp_run_ops ops = { FLUSH_INTERVAL, start, prepare_wait, service,
					       .finish = finish };
	KP_AUTO(stat_session_deinit)
	struct stat_session session = { .sink = sink, .series = series };
	if (kp_run_loop_init(&session.loop, request, err))
		return -1;
	session.set = kp_counter_set_create(request, &plan, series, err);
	if (!session.set || kp_run_loop_run(&session.loop, &ops, &session, hooks, ending, err))
		return -1;
	return describe_gaps(&plan, &online, series, err);
}
