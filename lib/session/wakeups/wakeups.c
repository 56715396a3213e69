#include "session/wakeups/wakeups.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "capture/sched/sched_sampler.h"
#include "session/common/attach.h"
#include "session/wakeups/thread_states.h"

/* Until kprof has heard of a new thread, the user stacks of its wakers are not copied. */
static const uint64_t drain_interval = 10 * KP_MILLISECOND;
static const uint64_t maintenance_interval = 100 * KP_MILLISECOND;

struct kp_wakeups_session {
	const struct kp_request *request;
	const kp_pids *tids;
	struct kp_waits *waits;
	struct kp_profile *profile;
	struct kp_machine *space;
	struct kp_thread_states sleepers;
	struct kp_sampler *sampler;
	struct kp_access by_thread; /* tells the enlister that each must be attached to */
	struct kp_attacher enlister;
	struct kp_stop_conditions vigil;
	uint64_t next_maintenance;
};

int kp_target_take_threads(struct kp_target *target, const kp_pids *tids, struct kp_error *err)
{
	bool open = kp_target_is_whole_system(target);
	KP_EACH(tid, tids) {
		pid_t pid = kp_proc_leader(*tid);
		if (!pid) {
			kp_describe(err, 0, "there is no thread with tid %d", *tid);
			kp_hint(err, "ps -eL -o pid,tid,comm lists the threads.");
			return -1;
		}
		if (open && !kp_target_has_pid(target, pid) && !kp_vec_push(&target->pids, pid))
			return kp_no_memory(err);
	}
	return 0;
}

static int describe(const struct kp_wakeups_session *watch, struct kp_error *err)
{
	struct kp_profile *profile = watch->profile;
	if (kp_request_describe(watch->request, profile, err))
		return -1;
	profile->has_stacks = watch->waits->options->stacks;
	profile->event_count = 1;
	profile->events[0] = (struct kp_profile_event){ .name = "time blocked",
							.rate.period = 1,
							.kind = KP_EVENT_OFF_CPU };
	if (!watch->tids->count)
		return 0;

	profile->run.target_type = KP_TARGET_THREADS;
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return kp_no_memory(err);
	KP_EACH(tid, watch->tids) {
		char name[KP_NAME_SIZE] = KP_UNKNOWN;
		kp_proc_read_name(*tid, *tid, name);
		fprintf(out, "%sthread %d (%s)", tid == watch->tids->items ? "" : ", ", *tid, name);
	}
	profile->run.target =
		kp_finish_text(out, &text) ? kp_intern(profile->catalog.strings, text) : NULL;
	return profile->run.target ? 0 : kp_no_memory(err);
}

static int apply_record(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct kp_wakeups_session *watch = context;
	if (record->kind == KP_RECORD_COMM && record->pid == record->tid &&
	    kp_target_has_name(&watch->request->target, record->comm.text))
		watch->next_maintenance = watch->enlister.next_search = 0;
	return kp_machine_apply(watch->space, record, err);
}

/* Any of them may wake a thread, and end before kprof can look. */
static int scan_processes(struct kp_wakeups_session *watch, struct kp_error *err)
{
	KP_AUTO_VEC kp_pids pids = { 0 };
	if (!kp_proc_list_processes(&pids))
		return kp_fail(err, errno, "cannot list the processes in /proc");
	KP_EACH(pid, &pids) {
		if (kp_machine_scan(watch->space, *pid, err) ||
		    kp_sampler_drain(watch->sampler, err))
			return -1;
	}
	return 0;
}

static int attach_threads(struct kp_wakeups_session *watch, struct kp_error *err)
{
	KP_EACH(tid, watch->tids) {
		pid_t pid = kp_proc_leader(*tid);
		if (pid && !kp_machine_wants(watch->space, pid))
			return kp_fail(err, 0,
				       "thread %d is in process %d, which is not in the target",
				       *tid, pid);
		if (!kp_sampler_covers(watch->sampler, *tid) &&
		    kp_sampler_attach(watch->sampler, *tid, err))
			return -1;
	}
	return 0;
}

static int check_access(struct kp_access *access, struct kp_error *err)
{
	if (kp_access_detect(access, err))
		return -1;
	if (access->every_task && access->kernel_mode)
		return 0;
	kp_describe(err, 0, "this user may not watch the scheduler");
	kp_hint(err, "Run kprof with sudo.");
	return -1;
}

static uint64_t find_alarm_function(const struct kp_kallsyms *symbols)
{
	KP_AUTO_VEC kp_ranges found = { 0 };
	return symbols && kp_kallsyms_find(symbols, "hrtimer_wakeup", &found) && found.count
		       ? found.items->start
		       : 0;
}

struct kp_wakeups_session *kp_wakeups_session_open(const struct kp_request *request,
						   struct kp_waits *waits,
						   struct kp_profile *profile, struct kp_error *err)
{
	KP_AUTO(kp_wakeups_session_close_p)
	struct kp_wakeups_session *watch = malloc(sizeof *watch);
	if (!watch)
		return kp_no_memory_null(err);
	*watch = (struct kp_wakeups_session){ .request = request,
					      .tids = &waits->options->tids,
					      .waits = waits,
					      .profile = profile };
	kp_raise_descriptor_limit();

	struct kp_sched_settings settings = {
		.stack_size = waits->options->stacks ? request->sampling.stack_size : 0,
		/* All of a command's threads are new, and may be woken before a filter has them. */
		.wakers = !waits->options->examples ? KP_NO_WAKER_STACKS
			  : request->target.command ? KP_WAKER_STACKS_ON_THREADS
						    : KP_WAKER_STACKS,
		.inherit = !watch->tids->count,
	};
	if (kp_request_check(request, err) || describe(watch, err) ||
	    check_access(&settings.access, err))
		return NULL;
	watch->space = kp_machine_create(&request->target, true, &request->debug_paths,
					 &profile->catalog, err);
	if (!watch->space || kp_machine_enable_callchains(watch->space, true, err) ||
	    kp_thread_states_init(&watch->sleepers, waits, watch->space, &profile->catalog,
				  settings.stack_size, err))
		return NULL;
	kp_machine_follow_all(watch->space);
	if (!kp_stop_conditions_init(&watch->vigil, request))
		return kp_no_memory_null(err);

	settings.timeout_function = find_alarm_function(kp_machine_kernel_symbols(watch->space));
	watch->sampler =
		kp_sched_sampler_create(&settings, (struct kp_record_sink){ apply_record, watch },
					kp_thread_states_sink(&watch->sleepers), err);
	watch->enlister = (struct kp_attacher){ .target = &request->target,
						.access = &watch->by_thread,
						.may_attach_to_all = true,
						.sampler = watch->sampler,
						.space = watch->space };
	if (!watch->sampler || scan_processes(watch, err) ||
	    (watch->tids->count ? attach_threads(watch, err)
				: kp_attach_running(&watch->enlister, err)))
		return NULL;
	return KP_TAKE(watch);
}

void kp_wakeups_session_close(struct kp_wakeups_session *watch)
{
	if (!watch)
		return;
	kp_stop_conditions_deinit(&watch->vigil);
	kp_sampler_destroy(watch->sampler);
	kp_thread_states_deinit(&watch->sleepers);
	kp_machine_destroy(watch->space);
	free(watch);
}

static int maintain(struct kp_wakeups_session *watch, const struct kp_run_hooks *observer,
		    const struct kp_progress *progress, struct kp_error *err)
{
	watch->next_maintenance = kp_now() + maintenance_interval;
	if (observer->progress)
		observer->progress(observer->context, progress);
	if (kp_sampler_maintain(watch->sampler, err) ||
	    (!watch->tids->count && kp_attach_new(&watch->enlister, err)))
		return -1;
	return kp_thread_states_read_proc(&watch->sleepers, err)
		       ?: kp_machine_refresh(watch->space, err);
}

static int keep_up(struct kp_wakeups_session *watch, struct kp_error *err)
{
	if (kp_sampler_drain(watch->sampler, err))
		return -1;
	return watch->sleepers.behind ? kp_thread_states_read_proc(&watch->sleepers, err) : 0;
}

static bool is_over(struct kp_wakeups_session *watch, enum kp_ending *ending)
{
	if (kp_stop_conditions_is_over(&watch->vigil, ending))
		return true;
	if (!watch->tids->count || watch->request->command ||
	    kp_sched_sampler_threads(watch->sampler))
		return false;
	*ending = KP_ENDING_TARGET_ENDED;
	return true;
}

/* Keeps the rings drained for `progress.planned` from `start`, unless the run ends sooner. */
static int pump(struct kp_wakeups_session *watch, const struct kp_run_hooks *observer,
		uint64_t start, struct kp_progress progress, enum kp_ending *ending,
		struct kp_error *err)
{
	uint64_t end = progress.planned ? start + progress.planned : UINT64_MAX;
	for (;;) {
		uint64_t pause = watch->sleepers.behind ? 0 : drain_interval;
		if (kp_sampler_wait(watch->sampler, KP_MIN(end, kp_now() + pause),
				    watch->vigil.polled.items, watch->vigil.polled.count, err))
			return -1;
		uint64_t now = kp_now();
		if (is_over(watch, ending) || now >= end)
			return 0;
		progress.elapsed = now - start;
		if (now >= watch->next_maintenance ? maintain(watch, observer, &progress, err)
						   : keep_up(watch, err))
			return -1;
	}
}

static int conclude(struct kp_wakeups_session *watch, struct kp_error *err)
{
	struct kp_profile *profile = watch->profile;
	uint64_t end = kp_now();
	kp_sampler_stop(watch->sampler);
	profile->run.duration = watch->sleepers.start ? end - watch->sleepers.start : 0;

	struct kp_totals totals;
	if (kp_sampler_finish(watch->sampler, &totals, err))
		return -1;
	do {
		if (kp_thread_states_read_proc(&watch->sleepers, err))
			return -1;
	} while (watch->sleepers.behind);
	if (kp_thread_states_finish(&watch->sleepers, end, totals.events[0].reading.count, err))
		return -1;
	profile->coverage = (struct kp_coverage){
		.others_denied = watch->enlister.refused,
		.out_of_descriptors = watch->enlister.out_of_descriptors,
		.name_not_found =
			watch->request->target.names.count && !kp_machine_found_name(watch->space),
	};
	return kp_waits_finish(watch->waits, profile) ? 0 : kp_no_memory(err);
}

int kp_wakeups_session_run(struct kp_wakeups_session *watch, const struct kp_run_hooks *observer,
			   enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_request *request = watch->request;
	kp_stop_conditions_heed(&watch->vigil, observer);
	*ending = KP_ENDING_TIME_UP;
	if (request->delay &&
	    (kp_stop_conditions_release(&watch->vigil, err) ||
	     pump(watch, observer, kp_now(), (struct kp_progress){ .planned = request->delay },
		  ending, err)))
		return -1;
	if (*ending != KP_ENDING_TIME_UP)
		return conclude(watch, err);

	watch->profile->run.started = kp_clock_read(CLOCK_REALTIME);
	watch->sleepers.start = kp_now();
	kp_sampler_start(watch->sampler);
	struct kp_progress progress = { .sampling = true, .planned = request->duration };
	if (kp_sampler_drain(watch->sampler, err) ||
	    kp_thread_states_read_proc(&watch->sleepers, err) ||
	    (!request->delay && kp_stop_conditions_release(&watch->vigil, err)) ||
	    pump(watch, observer, watch->sleepers.start, progress, ending, err))
		return -1;
	return conclude(watch, err);
}

int kp_wakeups_session_symbolize(struct kp_wakeups_session *watch,
				 const struct kp_symbolize_options *naming, struct kp_error *err)
{
	return kp_symbolize(watch->profile, watch->space, naming, err);
}
