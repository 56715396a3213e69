#include "session/wakeups/wakeups.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "capture/sched/sched_sampler.h"
#include "session/common/attach.h"
#include "session/wakeups/thread_states.h"

/* Until a new thread's fork record is read, the user stacks of its wakers are not copied. */
static const uint64_t drain_interval = 10 * KP_MILLISECOND;

struct kp_wakeups_session {
	const struct kp_request *request;
	const kp_pids *tids;
	struct kp_waits *waits;
	struct kp_profile *profile;
	struct kp_machine *machine;
	struct kp_thread_states threads;
	struct kp_sampler *sampler;
	struct kp_access per_thread; /* zeroed, so that the attacher attaches to each thread */
	struct kp_attacher attacher;
	struct kp_run_loop loop;
};

int kp_wakeups_target_threads(struct kp_target *target, const kp_pids *tids, struct kp_error *err)
{
	bool no_target = kp_target_is_whole_system(target);
	KP_EACH(tid, tids) {
		pid_t pid = kp_proc_tgid(*tid);
		if (!pid) {
			kp_error_set(err, 0, "there is no thread with tid %d", *tid);
			kp_hint(err, "ps -eL -o pid,tid,comm lists the threads.");
			return -1;
		}
		if (no_target && !kp_target_has_pid(target, pid) &&
		    !kp_vec_push(&target->pids, pid))
			return kp_no_memory(err);
	}
	return 0;
}

static int describe(const struct kp_wakeups_session *session, struct kp_error *err)
{
	struct kp_profile *profile = session->profile;
	if (kp_request_describe(session->request, profile, err))
		return -1;
	profile->has_stacks = session->waits->options->stacks;
	profile->event_count = 1;
	profile->events[0] = (struct kp_profile_event){ .name = "time blocked",
							.rate.period = 1,
							.kind = KP_EVENT_OFF_CPU };
	if (!session->tids->count)
		return 0;

	profile->run.target_type = KP_TARGET_THREADS;
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return kp_no_memory(err);
	KP_EACH(tid, session->tids) {
		fprintf(out, "%sthread %d", tid == session->tids->items ? "" : ", ", *tid);
		kp_put_comm(*tid, out);
	}
	profile->run.target =
		kp_close_memstream(out, &text) ? kp_intern(profile->catalog.strings, text) : NULL;
	return profile->run.target ? 0 : kp_no_memory(err);
}

static int apply_record(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct kp_wakeups_session *session = context;
	if (record->kind == KP_RECORD_COMM && record->pid == record->tid &&
	    kp_target_has_name(&session->request->target, record->comm.text))
		session->loop.next_maintenance = session->attacher.scan.next_pass = 0;
	return kp_machine_apply(session->machine, record, err);
}

/* Every process is read in advance, because any may wake a thread and then exit at once. */
static int scan_process(void *context, pid_t pid, struct kp_error *err)
{
	struct kp_wakeups_session *session = context;
	return kp_machine_scan(session->machine, pid, err)
		       ?: kp_sampler_drain(session->sampler, err);
}

static int attach_threads(struct kp_wakeups_session *session, struct kp_error *err)
{
	KP_EACH(tid, session->tids) {
		pid_t pid = kp_proc_tgid(*tid);
		if (pid && !kp_machine_wants(session->machine, pid))
			return kp_fail(err, 0,
				       "thread %d is in process %d, which is not in the target",
				       *tid, pid);
		if (!kp_sampler_covers(session->sampler, *tid) &&
		    kp_sampler_attach(session->sampler, *tid, err))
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
	kp_error_set(err, 0, "this user may not watch the scheduler");
	kp_hint(err, "Run kprof with sudo.");
	return -1;
}

static uint64_t find_timeout_function(struct kp_kernel_names *names)
{
	return names ? kp_kernel_names_address(names, "hrtimer_wakeup") : 0;
}

struct kp_wakeups_session *kp_wakeups_session_open(const struct kp_request *request,
						   struct kp_waits *waits,
						   struct kp_profile *profile, struct kp_error *err)
{
	KP_AUTO(kp_wakeups_session_close_p)
	struct kp_wakeups_session *session = malloc(sizeof *session);
	if (!session)
		return kp_no_memory_null(err);
	*session = (struct kp_wakeups_session){ .request = request,
						.tids = &waits->options->tids,
						.waits = waits,
						.profile = profile };
	kp_raise_descriptor_limit();

	struct kp_sched_settings settings = {
		.stack_size = waits->options->stacks ? request->sampling.stack_size : 0,
		/* A command's threads are new, and may be woken before the pid filter has them. */
		.wakers = !waits->options->examples ? KP_NO_WAKER_STACKS
			  : request->target.command ? KP_WAKER_STACKS_ON_THREADS
						    : KP_WAKER_STACKS,
		.inherit = !session->tids->count,
	};
	if (kp_request_check(request, err) || describe(session, err) ||
	    check_access(&settings.access, err))
		return NULL;
	session->machine = kp_machine_create(&request->target, KP_KERNEL_ALIASES,
					     &request->debug_paths, &profile->catalog, err);
	if (!session->machine ||
	    kp_machine_enable_callchains(session->machine, &request->debug_paths, err) ||
	    kp_thread_states_init(&session->threads, waits, session->machine, &profile->catalog,
				  settings.stack_size, err))
		return NULL;
	kp_machine_follow_all(session->machine);
	if (kp_run_loop_init(&session->loop, request, err))
		return NULL;

	settings.timeout_function =
		find_timeout_function(kp_machine_kernel_names(session->machine));
	session->sampler =
		kp_sched_sampler_create(&settings, (struct kp_record_sink){ apply_record, session },
					kp_thread_states_sink(&session->threads), err);
	session->attacher = (struct kp_attacher){ .target = &request->target,
						  .access = &session->per_thread,
						  .may_attach_to_all = true,
						  .sampler = session->sampler,
						  .machine = session->machine };
	if (!session->sampler || kp_each_process(scan_process, session, err) ||
	    (session->tids->count ? attach_threads(session, err)
				  : kp_attach_running(&session->attacher, err)))
		return NULL;
	return KP_TAKE(session);
}

void kp_wakeups_session_close(struct kp_wakeups_session *session)
{
	if (!session)
		return;
	kp_run_loop_deinit(&session->loop);
	kp_attacher_deinit(&session->attacher);
	kp_sampler_destroy(session->sampler);
	kp_thread_states_deinit(&session->threads);
	kp_machine_destroy(session->machine);
	free(session);
}

static int start(void *context, uint64_t *time, struct kp_error *err)
{
	struct kp_wakeups_session *session = context;
	session->profile->run.started = kp_clock_read(CLOCK_REALTIME);
	*time = session->threads.start = kp_now();
	kp_sampler_start(session->sampler);
	return kp_sampler_drain(session->sampler, err)
		       ?: kp_thread_states_read_proc(&session->threads, err);
}

static bool prepare_wait(void *context, kp_pollfds *polled, uint64_t *deadline)
{
	struct kp_wakeups_session *session = context;
	*deadline = kp_now() + (session->threads.behind ? 0 : drain_interval);
	return kp_sampler_add_descriptors(session->sampler, polled);
}

static int service(void *context, bool maintain, struct kp_error *err)
{
	struct kp_wakeups_session *session = context;
	if (maintain ? kp_sampler_maintain(session->sampler, err)
		     : kp_sampler_drain(session->sampler, err))
		return -1;
	if (maintain && !session->tids->count && kp_attach_new(&session->attacher, err))
		return -1;
	if ((maintain || session->threads.behind) &&
	    kp_thread_states_read_proc(&session->threads, err))
		return -1;
	return maintain ? kp_machine_refresh(session->machine, err) : 0;
}

static bool given_threads_have_exited(void *context)
{
	const struct kp_wakeups_session *session = context;
	return session->tids->count && !session->request->command &&
	       !kp_sched_sampler_thread_count(session->sampler);
}

static int finish(void *context, struct kp_error *err)
{
	struct kp_wakeups_session *session = context;
	struct kp_profile *profile = session->profile;
	uint64_t end = kp_now();
	kp_sampler_stop(session->sampler);
	profile->run.duration = session->threads.start ? end - session->threads.start : 0;

	struct kp_totals totals;
	if (kp_sampler_finish(session->sampler, &totals, err))
		return -1;
	do {
		if (kp_thread_states_read_proc(&session->threads, err))
			return -1;
	} while (session->threads.behind);
	if (kp_thread_states_finish(&session->threads, end, totals.events[0].reading.count, err))
		return -1;
	profile->coverage = (struct kp_coverage){
		.sampler = "perf",
		.others_denied = session->attacher.refused,
		.out_of_descriptors = session->attacher.out_of_descriptors,
		.name_not_found = session->request->target.names.count &&
				  !kp_machine_found_name(session->machine),
	};
	return kp_waits_finish(session->waits, profile) ? 0 : kp_no_memory(err);
}

int kp_wakeups_session_run(struct kp_wakeups_session *session, const struct kp_run_hooks *hooks,
			   enum kp_ending *ending, struct kp_error *err)
{
	static const struct kp_run_ops ops = {
		100 * KP_MILLISECOND,      start, prepare_wait, service,
		given_threads_have_exited, finish
	};
	return kp_run_loop_run(&session->loop, &ops, session, hooks, ending, err);
}

int kp_wakeups_session_symbolize(struct kp_wakeups_session *session,
				 const struct kp_symbolize_options *options, struct kp_error *err)
{
	return kp_symbolize(session->profile, session->machine, options, err);
}
