#include "session/sample/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "session/sample/coverage.h"
#include "session/sample/interval.h"
#include "session/sample/multiplexing.h"
#include "session/sample/samplers.h"

/* A file can be taken hold of only while some process has it mapped, so records must not wait. */
static const uint64_t drain_interval = 25 * KP_MILLISECOND;
static const uint64_t maintenance_interval = 100 * KP_MILLISECOND;

/* But waking is most of what sampling the whole system costs. So when no task has begun or ended
 * for this long, and no code has been mapped, the rings are left until the next maintenance. */
static const uint64_t calm_after = 300 * KP_MILLISECOND;

/* A repeating run starts its catalog afresh when that has doubled, and grown by this much too; or
 * is this old, so that no deleted file stays open for long. */
static const size_t least_catalog_growth = 256;
static const uint64_t longest_catalog_life = 600 * KP_SECOND;

struct kp_session {
	const struct kp_request *request;
	struct kp_profile *profile;
	struct kp_plan plan;
	struct kp_machine *space;
	struct kp_aggregator tally;
	struct kp_sampler *sampler;
	struct kp_probes *prober; /* NULL unless some event is a probe */
	struct kp_attacher enlister;
	struct kp_stop_conditions vigil;
	uint64_t next_maintenance;

	struct kp_interval_hooks repeater; /* zeroed unless the run is cut into intervals */
	struct kp_interval interval;
	uint64_t start; /* of sampling; 0 until then */
	uint64_t renewed_at;
	size_t catalog_limit; /* 0 until the catalog has seen an interval */
};

struct kp_session *kp_session_open(const struct kp_request *request, struct kp_profile *profile,
				   struct kp_error *err)
{
	KP_AUTO(kp_session_close_p) struct kp_session *session = calloc(1, sizeof *session);
	if (!session)
		return kp_no_memory_null(err);
	session->request = request;
	session->profile = profile;
	kp_raise_descriptor_limit();

	struct kp_access access;
	if (kp_request_check(request, err) || kp_request_describe(request, profile, err) ||
	    kp_choice_access(&request->sampling, &access, err))
		return NULL;
	bool traced = request->sampling.sampler == KP_SAMPLER_PTRACE;
	session->space = kp_machine_create(
		&request->target, request->sampling.kernel_mode && access.kernel_mode && !traced,
		&request->debug_paths, &profile->catalog, err);
	bool probing = kp_sampling_probes(&request->sampling);
	if (!session->space || ((request->sampling.stacks || probing) &&
				kp_machine_enable_callchains(session->space, true, err)))
		return NULL;
	if (!kp_aggregator_init(&session->tally, profile, session->space, request->bin_memory) ||
	    !kp_stop_conditions_init(&session->vigil, request))
		return kp_no_memory_null(err);

	/* An idle CPU's samples are wanted for the interrupts that they catch it serving. */
	enum kp_interest interest = !kp_target_is_whole_system(&request->target)
					    ? KP_INTEREST_TARGET
				    : kp_machine_knows_idle(session->space) ? KP_INTEREST_ALL
									    : KP_INTEREST_BUSY;
	if (kp_plan_init(&session->plan, &request->sampling, &access, interest, err))
		return NULL;
	if (probing) {
		session->prober = session->tally.prober = kp_probes_create(
			request, &session->plan, session->space, &profile->catalog, err);
		if (!session->prober)
			return NULL;
	}
	session->sampler =
		kp_sampler_create(&session->plan, kp_aggregator_sink(&session->tally), err);
	if (!session->sampler)
		return NULL;
	session->enlister =
		(struct kp_attacher){ .target = &request->target,
				      .access = &session->plan.access,
				      .may_attach_to_all = session->plan.forced_per_task || traced,
				      .sampler = session->sampler,
				      .space = session->space };
	return kp_attach_running(&session->enlister, err) ? NULL : KP_TAKE(session);
}

void kp_session_close(struct kp_session *session)
{
	if (!session)
		return;
	kp_stop_conditions_deinit(&session->vigil);
	kp_probes_destroy(session->prober);
	kp_sampler_destroy(session->sampler);
	kp_cpu_meter_deinit(&session->enlister.meter);
	kp_interval_deinit(&session->interval);
	kp_aggregator_deinit(&session->tally);
	kp_machine_destroy(session->space);
	free(session);
}

static int maintain(struct kp_session *session, const struct kp_run_hooks *observer,
		    const struct kp_progress *progress, struct kp_error *err)
{
	session->next_maintenance = kp_now() + maintenance_interval;
	if (observer->progress)
		observer->progress(observer->context, progress);
	return kp_sampler_maintain(session->sampler, err)     ?:
	       kp_attach_new(&session->enlister, err) ?:
	       kp_probes_maintain(session->prober, err) ?:
	       kp_machine_refresh(session->space, err);
}

static uint64_t next_drain(const struct kp_session *session)
{
	uint64_t now = kp_now();
	if (kp_probes_is_behind(session->prober))
		return now;
	bool is_calm = session->plan.access.every_task && !session->prober &&
		       kp_target_is_whole_system(&session->request->target) &&
		       now > session->tally.last_change + calm_after;
	return is_calm ? session->next_maintenance : now + drain_interval;
}

/* Keeps the rings drained until the end of a span, unless the run ends sooner. */
static int pump(struct kp_session *session, const struct kp_run_hooks *observer,
		struct kp_range span, struct kp_progress progress, enum kp_ending *ending,
		struct kp_error *err)
{
	*ending = KP_ENDING_TIME_UP;
	for (;;) {
		kp_stop_conditions_wake_for(&session->vigil, kp_probes_descriptor(session->prober));
		if (kp_sampler_wait(session->sampler, KP_MIN(span.end, next_drain(session)),
				    session->vigil.polled.items, session->vigil.polled.count, err))
			return -1;
		uint64_t now = kp_now();
		if (kp_stop_conditions_is_over(&session->vigil, ending) || now >= span.end)
			return 0;

		progress.elapsed = now - span.start;
		progress.hits = session->tally.hits;
		if (kp_probes_service(session->prober, err))
			return -1;
		if (now >= session->next_maintenance ? maintain(session, observer, &progress, err)
						     : kp_sampler_drain(session->sampler, err))
			return -1;
	}
}

/* Moves the hits of the interval that has ended to the profile, with what they missed. */
static int settle(struct kp_session *session, struct kp_totals *totals, bool whole_run,
		  struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	kp_interval_deduct(&session->interval, totals);
	struct kp_coverage_inputs ledger = { session->request,   &session->plan,  totals,
					     &session->enlister, &session->tally, whole_run };
	if (kp_compute_coverage(&ledger, profile, err) ||
	    kp_aggregator_finish(&session->tally, profile, err))
		return -1;
	kp_scale_multiplexed(profile, totals);
	return 0;
}

static int renew_catalog_if_due(struct kp_session *session, struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	size_t size = kp_catalog_size(&profile->catalog);
	session->catalog_limit = session->catalog_limit ?: 2 * size + least_catalog_growth;
	if (size < session->catalog_limit && kp_now() < session->renewed_at + longest_catalog_life)
		return 0;
	session->catalog_limit = 0;
	session->renewed_at = kp_now();
	kp_cpu_meter_deinit(&session->enlister.meter);

	/* A process that has ended can no longer be described, and a prober has strings in the
	 * pool. */
	KP_AUTO_FREE char *target = strdup(profile->run.target);
	if (!target || !kp_catalog_empty(&profile->catalog, session->prober))
		return kp_no_memory(err);
	if (kp_request_describe(session->request, profile, err) ||
	    kp_machine_renew(session->space, &session->request->debug_paths, err))
		return -1;
	profile->run.target = kp_intern(profile->catalog.strings, target);
	return profile->run.target ? kp_attacher_read_cpu_time(&session->enlister, err)
				   : kp_no_memory(err);
}

/* The events stay on, and what comes meanwhile waits in the rings for the next interval. */
static int turn_over(struct kp_session *session, struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	if (kp_attacher_read_cpu_time(&session->enlister, err))
		return -1;
	if (!kp_interval_end(&session->interval, &session->request->sampling.cpus, profile))
		return kp_no_memory(err);
	struct kp_totals totals;
	if (kp_sampler_drain(session->sampler, err))
		return -1;
	kp_sampler_read(session->sampler, &totals);
	kp_probes_account_so_far(session->prober, profile);
	if (settle(session, &totals, false, err) ||
	    session->repeater.take(session->repeater.context, err))
		return -1;

	kp_profile_clear(profile);
	kp_cpu_meter_zero(&session->enlister.meter);
	kp_aggregator_deinit(&session->tally);
	if (!kp_aggregator_init(&session->tally, profile, session->space,
				session->request->bin_memory))
		return kp_no_memory(err);
	session->tally.prober = session->prober;
	session->tally.last_change = session->interval.start;
	return renew_catalog_if_due(session, err);
}

/* Ticks lie on a grid from the start, however late any was. */
static int sample(struct kp_session *session, const struct kp_run_hooks *observer,
		  enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_interval_hooks *repeater = &session->repeater;
	uint64_t start = session->start;
	uint64_t duration = session->request->duration;
	uint64_t end = duration ? start + duration : UINT64_MAX;
	for (;;) {
		uint64_t now = kp_now();
		uint64_t tick = repeater->interval ? now + repeater->interval -
							     (now - start) % repeater->interval
						   : end;
		if (pump(session, observer, (struct kp_range){ start, KP_MIN(tick, end) },
			 (struct kp_progress){ .sampling = true, .planned = duration }, ending,
			 err))
			return -1;
		if (*ending != KP_ENDING_TIME_UP || kp_now() >= end)
			return 0;
		int ready = repeater->is_ready(repeater->context, err);
		if (ready < 0 || (ready && turn_over(session, err)))
			return -1;
	}
}

static int conclude(struct kp_session *session, struct kp_error *err)
{
	bool whole_run = session->interval.start == session->start;
	kp_sampler_stop(session->sampler);
	if (!kp_interval_end(&session->interval, &session->request->sampling.cpus,
			     session->profile))
		return kp_no_memory(err);

	kp_probes_release(session->prober);
	struct kp_totals totals;
	if (kp_attacher_read_cpu_time(&session->enlister, err) ||
	    kp_sampler_finish(session->sampler, &totals, err))
		return -1;
	kp_sampler_destroy(KP_TAKE(session->sampler));
	return settle(session, &totals, whole_run, err)
		       ?: kp_probes_account(session->prober, session->profile, err);
}

void kp_session_repeat(struct kp_session *session, struct kp_interval_hooks repeater)
{
	session->repeater = repeater;
}

struct kp_range kp_session_span(const struct kp_session *session)
{
	return (struct kp_range){ session->start ?: session->interval.start,
				  session->interval.start };
}

int kp_session_run(struct kp_session *session, const struct kp_run_hooks *observer,
		   enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_request *request = session->request;
	kp_stop_conditions_heed(&session->vigil, observer);

	*ending = KP_ENDING_TIME_UP;
	struct kp_range delay = { kp_now(), kp_now() + request->delay };
	if (request->delay &&
	    (kp_stop_conditions_release(&session->vigil, err) ||
	     pump(session, observer, delay, (struct kp_progress){ .planned = request->delay },
		  ending, err)))
		return -1;
	if (*ending != KP_ENDING_TIME_UP)
		return conclude(session, err);

	if (kp_probes_arm(session->prober, err) ||
	    kp_attacher_read_cpu_time(&session->enlister, err))
		return -1;
	if (!kp_interval_begin(&session->interval, &request->sampling.cpus))
		return kp_no_memory(err);
	session->start = session->renewed_at = session->tally.last_change = session->interval.start;
	kp_sampler_start(session->sampler);
	kp_probes_calibrate(session->prober);
	if ((!request->delay && kp_stop_conditions_release(&session->vigil, err)) ||
	    sample(session, observer, ending, err))
		return -1;
	return conclude(session, err);
}

int kp_session_symbolize(struct kp_session *session, const struct kp_symbolize_options *naming,
			 struct kp_error *err)
{
	return kp_symbolize(session->profile, session->space, naming, err);
}
