#include "session/sample/session.h"

#include "base/file.h"
#include "base/macros.h"
#include "session/sample/aggregate.h"
#include "session/sample/coverage.h"
#include "session/sample/interval.h"
#include "session/sample/pipeline.h"
#include "session/sample/samplers.h"

/* A mapped file can be opened only while its process lives, so records must be read promptly. */
static const uint64_t drain_interval = 25 * KP_MILLISECOND;

/* Each wakeup refills the CPU's caches, which costs as much as a hundred samples. A process that
 * has lived for a while will probably live as long again, so kprof sleeps for as long as there has
 * been no fork, exit or mmap, up to this limit. */
static const uint64_t max_sleep = KP_SECOND / 3;

/* With -I, the catalog is rebuilt once it has doubled and also grown by this many entries. It is
 * also rebuilt at a certain age, so that no deleted file stays open for long. */
static const size_t min_catalog_growth = 256;
static const uint64_t max_catalog_age = 600 * KP_SECOND;

struct kp_session {
	const struct kp_request *request;
	struct kp_profile *profile;
	struct kp_plan plan;
	struct kp_machine *machine;
	struct kp_sampler *sampler;
	struct kp_probes *probes; /* NULL unless some event is a probe */
	struct kp_attacher attacher;
	struct kp_run_loop loop;

	struct kp_pipeline pipeline;
	struct kp_late_ticks late_ticks;
	struct kp_sampled_time sampled;
	struct kp_aggregator aggregator;

	struct kp_interval_hooks intervals; /* zeroed without -I */
	struct kp_interval interval;
	uint64_t start; /* of sampling; 0 until then */
	uint64_t next_tick;
	struct kp_range alarms; /* the entries of loop.polled that are the task alarm */
	uint64_t renewed_at;
	size_t catalog_limit; /* 0 until the catalog has seen an interval */
};

/* Starts the consumers afresh, for the whole run or for its next interval. */
static int reset_consumers(struct kp_session *session, struct kp_error *err)
{
	kp_sampled_time_deinit(&session->sampled);
	kp_aggregator_deinit(&session->aggregator);
	session->pipeline = (struct kp_pipeline){
		.machine = session->machine,
		.probes = session->probes,
		.late_ticks = &session->late_ticks,
		.drops_user_ticks = session->pipeline.drops_user_ticks,
		.consumers = { kp_sampled_time_consumer(&session->sampled),
			       kp_aggregator_consumer(&session->aggregator) },
		.last_task_change = session->pipeline.last_task_change,
	};
	bool ok = kp_aggregator_init(&session->aggregator, session->request->bin_memory) &&
		  kp_sampled_time_init(&session->sampled, session->profile);
	return ok ? 0 : kp_no_memory(err);
}

static void prepare_late_ticks(struct kp_session *session)
{
	bool sees_kernel = session->request->sampler->capabilities & KP_SAMPLES_KERNEL;
	uint32_t timer = sees_kernel ? session->sampled.event : KP_NONE;
	struct perf_event_attr *attr = &session->plan.attrs[timer == KP_NONE ? 0 : timer];
	/* With -k, time in user mode would look like a gap. */
	if (timer != KP_NONE && attr->exclude_user) {
		attr->exclude_user = 0;
		session->pipeline.drops_user_ticks = true;
	}
	kp_late_ticks_init(&session->late_ticks, timer, attr);
}

struct kp_session *kp_session_open(const struct kp_request *request, struct kp_profile *profile,
				   struct kp_error *err)
{
	KP_AUTO(kp_session_close_p) struct kp_session *session = malloc(sizeof *session);
	if (!session)
		return kp_no_memory_null(err);
	*session = (struct kp_session){ request, profile, .next_tick = UINT64_MAX };
	kp_raise_descriptor_limit();
	if (kp_request_check(request, err) || kp_request_describe(request, profile, err))
		return NULL;

	const struct kp_sampling *sampling = &request->sampling;
	unsigned int can = request->sampler->capabilities;
	bool kernel_mode =
		sampling->kernel_mode && request->access.kernel_mode && can & KP_SAMPLES_KERNEL;
	bool probing = kp_sampling_probe_count(sampling);
	enum kp_kernel_detail detail = !kernel_mode             ? KP_KERNEL_UNSAMPLED
				       : request->wants_aliases ? KP_KERNEL_ALIASES
								: KP_KERNEL_NAMES;
	session->machine = kp_machine_create(&request->target, detail, &request->debug_paths,
					     &profile->catalog, err);
	if (!session->machine ||
	    ((sampling->stacks || probing || kernel_mode) &&
	     kp_machine_enable_callchains(session->machine, &request->debug_paths, err)) ||
	    kp_run_loop_init(&session->loop, request, err))
		return NULL;

	if (request->reads_commands)
		kp_machine_enable_commands(session->machine);

	/* Samples of an idle CPU are wanted because some catch it serving an interrupt. */
	enum kp_interest interest = !kp_target_is_whole_system(&request->target)
					    ? KP_INTEREST_TARGET
				    : kp_machine_knows_idle(session->machine) ? KP_INTEREST_ALL
									      : KP_INTEREST_BUSY;
	if (kp_plan_init(&session->plan, sampling, &request->access, interest, err))
		return NULL;
	if (request->command && request->command->parent.pid)
		session->plan.tracer = &request->command->parent;
	if (probing)
		session->probes = kp_probes_create(request, &session->plan, session->machine,
						   &profile->catalog, err);
	if ((probing && !session->probes) || reset_consumers(session, err))
		return NULL;
	prepare_late_ticks(session);
	session->sampler =
		request->sampler->create(&session->plan, kp_pipeline_sink(&session->pipeline), err);
	session->attacher = (struct kp_attacher){
		.target = &request->target,
		.access = &session->plan.access,
		.may_attach_to_all = session->plan.forced_per_task || !(can & KP_SAMPLES_SYSTEM),
		.sampler = session->sampler,
		.machine = session->machine,
	};
	return !session->sampler || kp_attach_running(&session->attacher, err) ? NULL
									       : KP_TAKE(session);
}

void kp_session_close(struct kp_session *session)
{
	if (!session)
		return;
	kp_run_loop_deinit(&session->loop);
	kp_probes_destroy(session->probes);
	kp_sampler_destroy(session->sampler);
	kp_attacher_deinit(&session->attacher);
	kp_sampled_time_deinit(&session->sampled);
	kp_late_ticks_deinit(&session->late_ticks);
	kp_interval_deinit(&session->interval);
	kp_aggregator_deinit(&session->aggregator);
	kp_machine_destroy(session->machine);
	free(session);
}

/* Moves the hits and the coverage of the interval that has just ended to the profile. */
static int collect_interval(struct kp_session *session, struct kp_totals *totals, bool whole_run,
			    struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	kp_interval_deduct(&session->interval, totals);
	kp_machine_collect(session->machine);
	struct kp_coverage_inputs inputs = {
		session->request,  &session->plan,       totals,   &session->attacher,
		&session->sampled, &session->late_ticks, whole_run
	};
	if (kp_aggregator_finish(&session->aggregator, profile, err) ||
	    kp_compute_coverage(&inputs, profile, err))
		return -1;
	if (!kp_aggregator_add_idle_time(&session->aggregator, profile))
		return kp_no_memory(err);
	kp_scale_multiplexed(profile, totals);
	return 0;
}

static int renew_catalog_if_due(struct kp_session *session, struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	size_t size = kp_catalog_size(&profile->catalog);
	session->catalog_limit = session->catalog_limit ?: 2 * size + min_catalog_growth;
	if (size < session->catalog_limit && kp_now() < session->renewed_at + max_catalog_age &&
	    !kp_machine_names_are_full(session->machine))
		return 0;
	session->catalog_limit = 0;
	session->renewed_at = kp_now();
	kp_cpu_meter_deinit(&session->attacher.meter);

	/* The target keeps its description, because its processes may have exited. With probes the
	 * strings are kept too, because the cache of probe points refers to them. */
	KP_AUTO_FREE char *target = strdup(profile->run.target);
	if (!target || !kp_catalog_empty(&profile->catalog, session->probes))
		return kp_no_memory(err);
	if (kp_request_describe(session->request, profile, err) ||
	    kp_machine_renew(session->machine, &session->request->debug_paths, err))
		return -1;
	profile->run.target = kp_intern(profile->catalog.strings, target);
	return profile->run.target ? kp_attacher_read_cpu_time(&session->attacher, err)
				   : kp_no_memory(err);
}

/* The events stay enabled. New samples wait in the ring buffers for the next interval. */
static int next_interval(struct kp_session *session, struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	if (kp_attacher_read_cpu_time(&session->attacher, err))
		return -1;
	if (!kp_interval_end(&session->interval, &session->request->sampling.cpus, profile))
		return kp_no_memory(err);
	struct kp_totals totals;
	if (kp_sampler_drain(session->sampler, err))
		return -1;
	kp_sampler_read(session->sampler, &totals);
	kp_probes_account_so_far(session->probes, profile);
	if (collect_interval(session, &totals, false, err) ||
	    session->intervals.take(session->intervals.context, err))
		return -1;

	kp_profile_clear(profile);
	kp_cpu_meter_zero(&session->attacher.meter);
	return reset_consumers(session, err) ?: renew_catalog_if_due(session, err);
}

/* Ticks are at multiples of the interval from the start, however late the last one was. */
static void schedule_tick(struct kp_session *session)
{
	uint64_t length = session->intervals.interval;
	uint64_t now = kp_now();
	session->next_tick = length ? now + length - (now - session->start) % length : UINT64_MAX;
}

static int start(void *context, uint64_t *time, struct kp_error *err)
{
	struct kp_session *session = context;
	if (kp_probes_arm(session->probes, err) ||
	    kp_attacher_read_cpu_time(&session->attacher, err))
		return -1;
	kp_machine_collect(session->machine);
	if (!kp_interval_begin(&session->interval, &session->request->sampling.cpus))
		return kp_no_memory(err);
	*time = session->start = session->interval.start;
	session->renewed_at = session->pipeline.last_task_change = *time;
	kp_sampler_start(session->sampler);
	kp_probes_calibrate(session->probes);
	schedule_tick(session);
	uint64_t early = session->intervals.early_tick;
	if (early && 2 * early < session->intervals.interval)
		session->next_tick = session->start + early;
	return 0;
}

static uint64_t plan_drain(struct kp_session *session, kp_pollfds *polled)
{
	uint64_t now = kp_now();
	uint64_t quiet_for = kp_sub_sat(now, session->pipeline.last_task_change);
	session->alarms = (struct kp_range){ polled->count, polled->count };
	if (session->probes)
		return kp_probes_is_behind(session->probes) ? now : now + drain_interval;
	if (quiet_for <= 2 * drain_interval)
		return now + drain_interval;

	bool has_alarm = !kp_machine_is_polling(session->machine) &&
			 kp_sampler_add_task_alarm(session->sampler, polled);
	session->alarms.end = polled->count;
	bool is_system = session->plan.access.every_task &&
			 kp_target_is_whole_system(&session->request->target);
	/* Of a target, every hit matters, and the last hits before an exit must be read in time. */
	if (!has_alarm && !is_system)
		return now + drain_interval;
	return KP_MIN(now + quiet_for,
		      has_alarm && is_system ? now + max_sleep : session->loop.next_maintenance);
}

/* The alarm also rings for tasks outside the target, which must not wake kprof each time. */
static void note_alarm(struct kp_session *session)
{
	for (uint64_t i = session->alarms.start; i < session->alarms.end; i++) {
		if (session->loop.polled.items[i].revents)
			session->pipeline.last_task_change = kp_now();
	}
}

static bool prepare_wait(void *context, kp_pollfds *polled, uint64_t *deadline)
{
	struct kp_session *session = context;
	uint64_t next_drain = plan_drain(session, polled);
	*deadline = KP_MIN(next_drain, session->next_tick);
	return kp_vec_push(polled,
			   (struct pollfd){ kp_probes_descriptor(session->probes), POLLIN, 0 }) &&
	       kp_sampler_add_descriptors(session->sampler, polled);
}

static int service(void *context, bool maintain, struct kp_error *err)
{
	struct kp_session *session = context;
	note_alarm(session);
	if (kp_now() >= session->next_tick && kp_now() < session->loop.end) {
		int ready = session->intervals.is_ready(session->intervals.context, err);
		if (ready < 0 || (ready && next_interval(session, err)))
			return -1;
		schedule_tick(session);
	}
	session->loop.progress.hits = session->aggregator.hits;
	if (kp_probes_service(session->probes, err))
		return -1;
	if (maintain ? kp_sampler_maintain(session->sampler, err)
		     : kp_sampler_drain(session->sampler, err))
		return -1;
	kp_late_ticks_steer(&session->late_ticks, session->sampler, kp_now());
	if (!maintain)
		return 0;
	if (kp_attach_new(&session->attacher, err) || kp_probes_maintain(session->probes, err))
		return -1;
	return kp_machine_refresh(session->machine, err);
}

static int finish(void *context, struct kp_error *err)
{
	struct kp_session *session = context;
	bool whole_run = session->interval.start == session->start;
	kp_sampler_stop(session->sampler);
	if (!kp_interval_end(&session->interval, &session->request->sampling.cpus,
			     session->profile))
		return kp_no_memory(err);

	struct kp_totals totals;
	if (kp_probes_release(session->probes, err) ||
	    kp_attacher_read_cpu_time(&session->attacher, err) ||
	    kp_sampler_finish(session->sampler, &totals, err))
		return -1;
	kp_sampler_destroy(KP_TAKE(session->sampler));
	return collect_interval(session, &totals, whole_run, err)
		       ?: kp_probes_account(session->probes, session->profile, err);
}

void kp_session_repeat(struct kp_session *session, struct kp_interval_hooks intervals)
{
	session->intervals = intervals;
}

struct kp_range kp_session_span(const struct kp_session *session)
{
	return (struct kp_range){ session->start ?: session->interval.start,
				  session->interval.start };
}

int kp_session_run(struct kp_session *session, const struct kp_run_hooks *hooks,
		   enum kp_ending *ending, struct kp_error *err)
{
	static const struct kp_run_ops ops = { 100 * KP_MILLISECOND, start, prepare_wait, service,
					       .finish = finish };
	return kp_run_loop_run(&session->loop, &ops, session, hooks, ending, err);
}

int kp_session_symbolize(struct kp_session *session, const struct kp_symbolize_options *options,
			 struct kp_error *err)
{
	return kp_symbolize(session->profile, session->machine, options, err);
}
