#include "capture/ptrace/thread_sample.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "capture/ptrace/stop_safety.h"
#include "capture/sys/perf_access.h"

enum {
	/* A doubtful hit is dropped if the thread's hits exceed its CPU time by this many. */
	MAX_EXCESS_HITS = 3
};

/* A thread that has run this long since a wakeup has left the kernel's code that woke it, and has
 * not merely gone back to sleep in the same call. */
static const uint64_t time_to_wake = 20 * KP_MICROSECOND;

/* After SIGCONT, a thread first has to tell its parent. */
static const uint64_t time_to_continue = 500 * KP_MICROSECOND;

static bool is_wanted(const struct kp_sampled_thread *thread, const struct kp_tracer *tracer)
{
	const struct kp_cpuset *cpus = &tracer->settings.cpus;
	return tracer->sampling && (kp_cpuset_has(cpus, thread->cpu) || !kp_cpuset_count(cpus));
}

bool kp_thread_update(struct kp_sampled_thread *thread, struct kp_tracer *tracer)
{
	struct kp_schedstat stat = kp_sampled_thread_schedstat(thread);
	if (!stat.timeslices)
		return true;
	if (memcmp(&stat, &thread->stat, sizeof stat) == 0)
		return false;
	uint64_t ran =
		is_wanted(thread, tracer) ? kp_sub_sat(stat.run_time, thread->stat.run_time) : 0;
	tracer->totals.events[0].reading.count += ran;
	if (thread->withheld)
		tracer->totals.withheld += ran;
	else
		thread->cpu_time += ran;
	thread->stat = stat;
	thread->active_at = kp_now();
	return true;
}

void kp_thread_observe(struct kp_sampled_thread *thread, struct kp_tracer *tracer)
{
	thread->deferred = false;
	thread->active = kp_thread_update(thread, tracer) || thread->ran_after_look;
	thread->ran_after_look = false;
	if (!thread->active)
		thread->run_time_asleep = thread->stat.run_time;
}

/* Each timeslice ends with a context switch, so a thread has a CPU while it has had one timeslice
 * more. The kernel fails to count a timeslice now and then, so the balance is learned. */
static bool has_cpu(struct kp_sampled_thread *thread, const struct kp_proc_status *status)
{
	int64_t balance = (int64_t)(thread->stat.timeslices - status->sleeps - status->preemptions);
	if (status->state != 'R' || balance < thread->off_cpu_balance)
		thread->off_cpu_balance = balance;
	return balance > thread->off_cpu_balance;
}

/* False for a thread that may only have been woken. It is still in the call that it slept in, and
 * may have a result there that a stop would be blamed for. If its wakeup was spurious, a stop would
 * make a long timeout start again. In doubt, the thread is looked at again a little later. */
static bool is_running(struct kp_sampled_thread *thread, const struct kp_proc_status *status,
		       struct kp_tracer *tracer)
{
	uint64_t run_time = thread->stat.run_time;
	bool on_cpu = has_cpu(thread, status);
	bool has_not_slept = status->sleeps == thread->sleeps;
	bool has_run_on = has_not_slept && (run_time >= thread->run_time + time_to_wake ||
					    (on_cpu && thread->deferred));
	bool is_busy = run_time >= thread->run_time_asleep + 5 * time_to_wake;
	thread->sleeps = status->sleeps;
	thread->run_time = run_time;

	bool running = status->state == 'R' &&
		       (has_run_on || (on_cpu && is_busy) || !thread->stat.timeslices);
	thread->deferred = status->state == 'R' && !running && !thread->deferred &&
			   (on_cpu || thread->cpu == tracer->tick_cpu);
	if (thread->deferred)
		tracer->deferred_due = kp_now() + 2 * time_to_wake;
	return running;
}

static void refresh_maps(struct kp_sampled_thread *thread, struct kp_tracer *tracer)
{
	struct kp_sampled_process *process = thread->process;
	kp_reported_maps_refresh(&process->maps, process->pid, thread->tid, &tracer->pipe);
}

static void interrupt_if_running(struct kp_sampled_thread *thread, struct kp_tracer *tracer,
				 const struct kp_proc_stat *stat)
{
	struct kp_proc_status status;
	if (stat->runnable && !thread->process->maps.list.count)
		refresh_maps(thread, tracer);
	if (stat->runnable)
		kp_stop_note_run(thread);
	if (!kp_proc_read_status(thread->tid, &status))
		return;
	thread->ran_after_look = kp_thread_update(thread, tracer);
	if (status.state == 'S')
		kp_stop_note_sleep(thread);
	if (status.state == 'T')
		thread->continued_by = thread->stat.run_time + time_to_continue;
	if (!is_running(thread, &status, tracer) || !kp_tracee_may_interrupt(&status) ||
	    thread->stat.run_time < thread->continued_by)
		return;
	thread->withheld = !kp_stop_is_safe(&tracer->threads, thread, stat, &status);
	if (thread->withheld || !kp_vec_reserve(&tracer->traced, 1))
		return;

	thread->at_tick = thread->stat;
	thread->preempted_at = thread->cpu == tracer->tick_cpu ? tracer->woke_after : 0;
	thread->extra_ticks = 0;
	if (kp_tracee_interrupt(&thread->tracee, thread->tid, &status, tracer->traced.count))
		tracer->traced.items[tracer->traced.count++] = thread;
}

/* The test for a doubtful hit passes too often if the tracer itself had to wait for a CPU. */
static bool is_plausible(const struct kp_sampled_thread *thread, const struct kp_tracer *tracer)
{
	return thread->hits < thread->cpu_time / tracer->settings.period + MAX_EXCESS_HITS;
}

static size_t copy_stack(const struct kp_sampled_thread *thread, struct kp_tracer *tracer)
{
	const struct kp_regs *regs = &thread->tracee.regs;
	if (!tracer->stack)
		return 0;
	size_t size = kp_proc_copy(thread->tid, KP_REGS_SP(regs), tracer->stack,
				   tracer->settings.stack_size);
	kp_follow_frame_pointers(regs, kp_cursor_make(tracer->stack, size), &thread->process->maps,
				 &tracer->chain);
	return size;
}

static void emit(struct kp_sampled_thread *thread, struct kp_tracer *tracer, uint64_t hits,
		 size_t stack_size)
{
	const struct kp_regs *regs = &thread->tracee.regs;
	const struct kp_reported_maps *maps = &thread->process->maps;
	if (kp_now() >= maps->next_refresh ||
	    !kp_reported_maps_are_current(maps, thread->tid, KP_REGS_PC(regs)))
		refresh_maps(thread, tracer);
	if (!maps->list.count)
		return;

	struct kp_record record = kp_sampled_thread_record(thread, KP_RECORD_SAMPLE);
	record.sample = (struct kp_sample){ .address = KP_REGS_PC(regs),
					    .period = tracer->settings.period,
					    .mode = KP_MODE_USER,
					    .callchain = tracer->chain.words,
					    .callchain_length = tracer->chain.count };
	uint64_t registers[KP_SAMPLED_REGISTERS];
	kp_regs_export(regs, registers);
	if (tracer->stack)
		record.sample.user = (struct kp_user_state){
			.registers = registers,
			.register_mask = KP_USER_REGISTERS,
			.stack = tracer->stack,
			.stack_size = stack_size,
			.stack_capacity = tracer->settings.stack_size,
			.stack_ended = stack_size < tracer->settings.stack_size,
		};
	while (hits--)
		tracer->totals.events[0].reading.lost +=
			!kp_record_pipe_put(&tracer->pipe, &record);
}

void kp_thread_tick(struct kp_sampled_thread *thread, struct kp_tracer *tracer)
{
	/* During a long system call, schedstat may not change from one tick to the next. */
	enum kp_tracee_state state = thread->tracee.state;
	struct kp_proc_stat stat;
	if ((!thread->active && state == KP_TRACEE_UNTRACED) ||
	    !kp_sampled_threads_refresh(&tracer->threads, thread, &stat))
		return;
	if (stat.exiting || !is_wanted(thread, tracer))
		return;
	if (state == KP_TRACEE_UNTRACED) {
		interrupt_if_running(thread, tracer, &stat);
	} else if (state == KP_TRACEE_STOPPING) {
		thread->extra_ticks += stat.runnable;
	} else if (state == KP_TRACEE_IN_CALL && stat.runnable && is_plausible(thread, tracer)) {
		thread->hits++;
		if (!tracer->settings.user_only)
			emit(thread, tracer, 1, copy_stack(thread, tracer));
	}
}

/* Returns how many ticks found the thread on a CPU. The tick that interrupted it counts if the
 * thread needed no new timeslice to stop, or waited only because the tracer had its CPU. */
static uint64_t count_hits(const struct kp_sampled_thread *thread, const struct kp_tracer *tracer)
{
	uint64_t period = tracer->settings.period;
	const struct kp_schedstat *before = &thread->at_tick;
	const struct kp_schedstat *after = &thread->stat;
	if (!after->timeslices)
		return 1;
	uint64_t ran = kp_sub_sat(after->run_time, before->run_time);
	bool waited_only_for_tracer = kp_sub_sat(after->wait_time, before->wait_time) + ran <
				      kp_sub_sat(tracer->stopped_by, thread->preempted_at);
	bool first_tick =
		after->timeslices == before->timeslices ||
		(thread->preempted_at && waited_only_for_tracer && is_plausible(thread, tracer));
	return first_tick + KP_MIN(thread->extra_ticks, (ran + period / 2) / period);
}

/* The kernel ignores set-uid and set-gid bits in an exec under an unprivileged tracer. */
static bool is_demoted(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	struct stat status;
	return stat(path, &status) == 0 &&
	       (((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
		((status.st_mode & S_ISGID) && status.st_gid != getegid())) &&
	       !kp_access_is_capable(CAP_SYS_PTRACE);
}

/* Only what needs the stop is done before the release. */
void kp_thread_sample(struct kp_sampled_thread *thread, struct kp_tracer *tracer)
{
	kp_thread_update(thread, tracer);
	thread->sleeps++;
	thread->run_time = thread->stat.run_time;
	uint64_t hits = count_hits(thread, tracer);
	thread->hits += hits;
	if (!is_wanted(thread, tracer) ||
	    (tracer->settings.user_only && kp_regs_in_syscall(&thread->tracee.regs)))
		hits = 0;
	size_t stack_size = hits ? copy_stack(thread, tracer) : 0;
	kp_tracee_release(&thread->tracee);
	kp_stop_note_outcome(thread);

	/* After an exec, the sample may belong to either program. */
	const struct kp_proc_layout before = thread->process->layout;
	struct kp_proc_stat stat;
	if (!kp_sampled_threads_refresh(&tracer->threads, thread, &stat))
		return;
	if (memcmp(&stat.layout, &before, sizeof before) == 0) {
		if (hits)
			emit(thread, tracer, hits, stack_size);
	} else if (is_demoted(thread->process->pid)) {
		memcpy(tracer->totals.demoted, thread->comm, sizeof thread->comm);
	}
}
