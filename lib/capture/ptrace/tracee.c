#include "capture/ptrace/tracee.h"

#include <fcntl.h>
#include <sys/ptrace.h>

#include "base/file.h"
#include "base/macros.h"

enum {
	/* A doubtful hit is dropped if the tracee's hits exceed its CPU time by this many. */
	MAX_EXCESS_HITS = 3,
	/* A tracee with this many timeslices between two ticks is bursty: a timeslice may end
	 * before /proc shows it running. So a bursty tracee is interrupted whatever its state. */
	BURSTY_TIMESLICES = 3,
};

static int open_schedstat(pid_t tid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/schedstat", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Returns zeros if the kernel has no schedstat. */
static struct kp_schedstat read_schedstat(const struct kp_tracee *tracee)
{
	KP_AUTO_CLOSE int temporary = tracee->stat_fd < 0 ? open_schedstat(tracee->tid) : -1;
	char text[80] = "";
	struct kp_schedstat stat = { 0 };
	if (pread(KP_MAX(tracee->stat_fd, temporary), text, sizeof text - 1, 0) > 0) {
		char *rest = text;
		stat.run_time = strtoull(rest, &rest, 10);
		stat.wait_time = strtoull(rest, &rest, 10);
		stat.timeslices = strtoull(rest, &rest, 10);
	}
	return stat;
}

void kp_tracee_init(struct kp_tracee *tracee, pid_t pid, pid_t tid, struct kp_reported_maps *maps)
{
	*tracee = (struct kp_tracee){ .pid = pid, .tid = tid, .maps = maps, .active_at = kp_now() };
	tracee->stat_fd = kp_keep_fd_if_spare(open_schedstat(tid));
	tracee->stat = read_schedstat(tracee);
}

struct kp_record kp_tracee_record(const struct kp_tracee *tracee, enum kp_record_kind kind)
{
	return (struct kp_record){ .kind = kind,
				   .time = kp_now(),
				   .pid = (uint32_t)tracee->pid,
				   .tid = (uint32_t)tracee->tid,
				   .cpu = tracee->cpu };
}

bool kp_tracee_update_stat(struct kp_tracee *tracee, struct kp_tracer *tracer)
{
	struct kp_schedstat stat = read_schedstat(tracee);
	if (stat.timeslices && memcmp(&stat, &tracee->stat, sizeof stat) == 0)
		return false;
	if (tracer->sampling && kp_plan_samples_cpu(tracer->plan, tracee->cpu)) {
		uint64_t ran = kp_sub_sat(stat.run_time, tracee->stat.run_time);
		tracer->cpu_time += ran;
		tracee->cpu_time += ran;
	}
	tracee->stat = stat;
	tracee->active_at = kp_now();
	return true;
}

/* Also updates the tracee's comm and CPU. */
static bool is_runnable(struct kp_tracee *tracee, struct kp_tracer *tracer)
{
	struct kp_proc_stat stat;
	if (!kp_proc_read_thread(tracee->pid, tracee->tid, &stat))
		return false;
	tracee->cpu = stat.cpu;
	if (strcmp(stat.name, tracee->comm) != 0) {
		memcpy(tracee->comm, stat.name, sizeof tracee->comm);
		struct kp_record record = kp_tracee_record(tracee, KP_RECORD_COMM);
		record.comm.text = tracee->comm;
		kp_record_pipe_put(&tracer->pipe, &record);
	}
	return stat.runnable;
}

/* A runnable tracee on the tracer's CPU was either preempted by the tracer, or has only woken. */
static bool was_preempted(struct kp_tracee *tracee)
{
	uint64_t before = tracee->preemptions;
	tracee->preemptions = kp_proc_preemptions(tracee->tid);
	return tracee->preemptions != before || !tracee->stat.timeslices;
}

static void interrupt(struct kp_tracee *tracee)
{
	tracee->interrupted = kp_ptrace(PTRACE_INTERRUPT, tracee->tid, 0) == 0;
}

/* A process that is not dumpable cannot be symbolized, nor can its system calls be restarted. */
static bool has_readable_maps(struct kp_tracee *tracee, struct kp_tracer *tracer)
{
	if (!tracee->maps->list.count)
		kp_reported_maps_refresh(tracee->maps, tracee->pid, tracee->tid, &tracer->pipe);
	return tracee->maps->list.count;
}

/* tracee->stat must be fresh, or a timeslice from before the tick would count as one after it. */
static void request_sample(struct kp_tracee *tracee, const struct kp_tracer *tracer, bool preempted)
{
	tracee->sample_pending = true;
	tracee->at_tick = tracee->stat;
	tracee->preempted_at = preempted ? tracer->woke_after : 0;
	/* A tracee that is restarting a system call will stop anyway. */
	if (tracee->restart.stage == KP_RESTART_NONE)
		interrupt(tracee);
}

static void sample_if_running(struct kp_tracee *tracee, struct kp_tracer *tracer, bool bursty)
{
	/* If a bursty tracee was last seen on another CPU, interrupt first and read /proc after. */
	if (bursty && tracee->cpu != tracer->tick_cpu && tracee->maps->list.count &&
	    kp_plan_samples_cpu(tracer->plan, tracee->cpu)) {
		request_sample(tracee, tracer, false);
		(void)is_runnable(tracee, tracer);
		return;
	}
	bool runnable = is_runnable(tracee, tracer);
	if (!(runnable || bursty) || !kp_plan_samples_cpu(tracer->plan, tracee->cpu) ||
	    !has_readable_maps(tracee, tracer))
		return;
	if (tracee->cpu != tracer->tick_cpu) {
		kp_tracee_update_stat(tracee, tracer);
		request_sample(tracee, tracer, false);
	} else if (runnable && was_preempted(tracee)) {
		request_sample(tracee, tracer, true);
	}
}

void kp_tracee_tick(struct kp_tracee *tracee, struct kp_tracer *tracer)
{
	const struct kp_restart *restart = &tracee->restart;
	uint64_t timeslices = tracee->stat.timeslices;
	bool active = kp_tracee_update_stat(tracee, tracer);
	if (restart->stage != KP_RESTART_NONE && !restart->done) {
		if (restart->stage == KP_RESTART_IN_SYSCALL && restart->deadline &&
		    tracer->tick > restart->deadline && !tracee->interrupted)
			interrupt(tracee);
		return;
	}
	if (!tracer->sampling)
		return;
	/* During a long system call, schedstat may not change from one tick to the next. */
	if (tracee->sample_pending)
		tracee->extra_ticks += is_runnable(tracee, tracer);
	else if (active)
		sample_if_running(tracee, tracer,
				  tracee->stat.timeslices >= timeslices + BURSTY_TIMESLICES);
}

/* Returns how many ticks found the tracee on a CPU. The tick that requested the sample counts if
 * the tracee needed no new timeslice to stop, or waited only because the tracer had its CPU. */
static uint64_t count_hits(const struct kp_tracee *tracee, const struct kp_tracer *tracer)
{
	uint64_t period = tracer->period;
	const struct kp_schedstat *before = &tracee->at_tick;
	const struct kp_schedstat *after = &tracee->stat;
	if (!after->timeslices)
		return 1;
	uint64_t ran = kp_sub_sat(after->run_time, before->run_time);
	bool waited_only_for_tracer = kp_sub_sat(after->wait_time, before->wait_time) + ran <
				      kp_sub_sat(tracer->stopped_by, tracee->preempted_at);
	/* That test passes too often if the tracer itself had to wait for a CPU. */
	bool plausible = tracee->hits < tracee->cpu_time / period + MAX_EXCESS_HITS;
	bool first_tick = after->timeslices == before->timeslices ||
			  (tracee->preempted_at && waited_only_for_tracer && plausible);
	return first_tick + KP_MIN(tracee->extra_ticks, (ran + period / 2) / period);
}

static void emit_samples(struct kp_tracee *tracee, const struct kp_regs *regs, uint64_t hits,
			 struct kp_tracer *tracer)
{
	uint64_t address = KP_REGS_PC(regs);
	if (!kp_reported_maps_are_current(tracee->maps, tracee->tid, address))
		kp_reported_maps_refresh(tracee->maps, tracee->pid, tracee->tid, &tracer->pipe);

	struct kp_record record = kp_tracee_record(tracee, KP_RECORD_SAMPLE);
	record.sample = (struct kp_sample){ .address = address,
					    .period = tracer->period,
					    .mode = KP_MODE_USER };
	uint64_t registers[KP_SAMPLED_REGISTERS];
	if (tracer->stack) {
		size_t wanted = tracer->plan->attrs[0].sample_stack_user;
		size_t size = kp_proc_copy(regs->tid, KP_REGS_SP(regs), tracer->stack, wanted);
		kp_regs_export(regs, registers);
		record.sample.user = (struct kp_user_state){ .registers = registers,
							     .register_mask = KP_USER_REGISTERS,
							     .stack = tracer->stack,
							     .stack_size = size,
							     .stack_ended = size < wanted };
	}
	while (hits--)
		tracer->lost += !kp_record_pipe_put(&tracer->pipe, &record);
}

uint64_t kp_tracee_on_stop(struct kp_tracee *tracee, const struct kp_regs *regs,
			   struct kp_tracer *tracer)
{
	uint64_t timeslices = tracee->stat.timeslices;
	uint64_t asleep_by = tracee->active_at + tracer->period + tracer->jitter;
	kp_tracee_update_stat(tracee, tracer);

	uint64_t hits = tracee->sample_pending ? count_hits(tracee, tracer) : 0;
	if (hits && tracer->sampling && kp_plan_samples_cpu(tracer->plan, tracee->cpu) &&
	    (!tracer->plan->attrs[0].exclude_kernel || !kp_regs_in_syscall(regs)))
		emit_samples(tracee, regs, hits, tracer);
	tracee->hits += hits;
	tracee->interrupted = false;
	tracee->sample_pending = false;
	tracee->extra_ticks = 0;

	/* If its only new timeslice was for this stop, it has slept since it was last active. */
	return tracee->stat.timeslices == timeslices + 1 ? KP_MIN(asleep_by, kp_now()) : kp_now();
}
