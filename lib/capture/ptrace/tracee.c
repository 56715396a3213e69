#include "capture/ptrace/tracee.h"

#include <fcntl.h>
#include <sys/ptrace.h>

#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"

enum {
	/* How far chance may put a thread's hits ahead of its CPU time, before doubtful ones are
	 * dropped. */
	SPARE_HITS = 3,
	/* A thread that is given a CPU this often between two ticks is restless: a turn of it may
	 * be over before /proc has said that it is running. So it is interrupted whatever its
	 * state. */
	RESTLESS_TURNS = 3,
};

static int open_schedstat(pid_t tid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/schedstat", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* All are 0 where the kernel does not keep them. */
static struct kp_schedstat read_turns(const struct kp_tracee *tracee)
{
	KP_AUTO_CLOSE int passing = tracee->schedstat < 0 ? open_schedstat(tracee->tid) : -1;
	char text[80] = "";
	struct kp_schedstat turns = { 0 };
	if (pread(KP_MAX(tracee->schedstat, passing), text, sizeof text - 1, 0) > 0) {
		char *rest = text;
		turns.running = strtoull(rest, &rest, 10);
		turns.waiting = strtoull(rest, &rest, 10);
		turns.count = strtoull(rest, &rest, 10);
	}
	return turns;
}

void kp_tracee_init(struct kp_tracee *tracee, pid_t pid, pid_t tid,
		    struct kp_reported_maps *mappings)
{
	*tracee = (struct kp_tracee){ .pid = pid,
				      .tid = tid,
				      .mappings = mappings,
				      .schedstat = kp_keep_fd_if_spare(open_schedstat(tid)),
				      .active_at = kp_now() };
	tracee->turns = read_turns(tracee);
}

void kp_tracee_deinit(struct kp_tracee *tracee)
{
	kp_close(&tracee->schedstat);
}

struct kp_record kp_tracee_record(const struct kp_tracee *tracee, enum kp_record_kind kind)
{
	return (struct kp_record){ .kind = kind,
				   .time = kp_now(),
				   .pid = (uint32_t)tracee->pid,
				   .tid = (uint32_t)tracee->tid,
				   .cpu = tracee->cpu };
}

bool kp_tracee_measure(struct kp_tracee *tracee, struct kp_tracer_state *tracing)
{
	struct kp_schedstat turns = read_turns(tracee);
	if (turns.count && memcmp(&turns, &tracee->turns, sizeof turns) == 0)
		return false;
	if (tracing->sampling && kp_plan_samples_cpu(tracing->plan, tracee->cpu)) {
		uint64_t ran = kp_sub_sat(turns.running, tracee->turns.running);
		tracing->cpu_time += ran;
		tracee->cpu_time += ran;
	}
	tracee->turns = turns;
	tracee->active_at = kp_now();
	return true;
}

/* Brings its name and CPU up to date. */
static bool is_runnable(struct kp_tracee *tracee, struct kp_tracer_state *tracing)
{
	struct kp_proc_stat stat;
	if (!kp_proc_read_thread(tracee->pid, tracee->tid, &stat))
		return false;
	tracee->cpu = stat.cpu;
	if (strcmp(stat.name, tracee->name) != 0) {
		memcpy(tracee->name, stat.name, sizeof tracee->name);
		struct kp_record record = kp_tracee_record(tracee, KP_RECORD_COMM);
		record.comm.text = tracee->name;
		kp_record_pipe_put(&tracing->outbox, &record);
	}
	return stat.runnable;
}

/* A thread that waits for the tracer's CPU may have been thrown off it, or only woken. */
static bool was_preempted(struct kp_tracee *tracee)
{
	uint64_t before = tracee->preemptions;
	tracee->preemptions = kp_proc_preemptions(tracee->tid);
	return tracee->preemptions != before || !tracee->turns.count;
}

static void interrupt(struct kp_tracee *tracee)
{
	tracee->interrupted = kp_ptrace(PTRACE_INTERRUPT, tracee->tid, 0) == 0;
}

/* A process that keeps its memory to itself has no names, and its calls cannot be mended. */
static bool is_open_to_view(struct kp_tracee *tracee, struct kp_tracer_state *tracing)
{
	if (!tracee->mappings->list.count)
		kp_reported_maps_refresh(tracee->mappings, tracee->pid, tracee->tid,
					 &tracing->outbox);
	return tracee->mappings->list.count;
}

/* Its counts must be fresh: a turn that began since would be taken for one after the tick. */
static void catch_now(struct kp_tracee *tracee, const struct kp_tracer_state *tracing,
		      bool displaced)
{
	tracee->caught = true;
	tracee->caught_turns = tracee->turns;
	tracee->displaced_at = displaced ? tracing->arrived_by : 0;
	/* Otherwise it is going to stop anyway. */
	if (tracee->redo.stage == KP_RESTART_NONE)
		interrupt(tracee);
}

static void catch_if_running(struct kp_tracee *tracee, struct kp_tracer_state *tracing,
			     bool restless)
{
	/* A restless thread that was last seen on another CPU is stopped first, and looked up
	 * after. */
	if (restless && tracee->cpu != tracing->tick_cpu && tracee->mappings->list.count &&
	    kp_plan_samples_cpu(tracing->plan, tracee->cpu)) {
		catch_now(tracee, tracing, false);
		(void)is_runnable(tracee, tracing);
		return;
	}
	bool runnable = is_runnable(tracee, tracing);
	if (!(runnable || restless) || !kp_plan_samples_cpu(tracing->plan, tracee->cpu) ||
	    !is_open_to_view(tracee, tracing))
		return;
	if (tracee->cpu != tracing->tick_cpu) {
		kp_tracee_measure(tracee, tracing);
		catch_now(tracee, tracing, false);
	} else if (runnable && was_preempted(tracee)) {
		catch_now(tracee, tracing, true);
	}
}

void kp_tracee_tick(struct kp_tracee *tracee, struct kp_tracer_state *tracing)
{
	const struct kp_restart *redo = &tracee->redo;
	uint64_t turns_before = tracee->turns.count;
	bool active = kp_tracee_measure(tracee, tracing);
	if (redo->stage != KP_RESTART_NONE && !redo->done) {
		if (redo->stage == KP_RESTART_UNDER_WAY && redo->deadline &&
		    tracing->tick > redo->deadline && !tracee->interrupted)
			interrupt(tracee);
		return;
	}
	if (!tracing->sampling)
		return;
	/* In a long call, the counts may stand still from one tick to the next. */
	if (tracee->caught)
		tracee->later_ticks += is_runnable(tracee, tracing);
	else if (active)
		catch_if_running(tracee, tracing,
				 tracee->turns.count >= turns_before + RESTLESS_TURNS);
}

/* How many of the ticks since it was caught found it on a CPU. */
static uint64_t count_hits(const struct kp_tracee *tracee, const struct kp_tracer_state *tracing)
{
	uint64_t period = tracing->period;
	const struct kp_schedstat *before = &tracee->caught_turns;
	const struct kp_schedstat *after = &tracee->turns;
	if (!after->count)
		return 1;
	uint64_t ran = kp_sub_sat(after->running, before->running);
	bool waited_only_since = kp_sub_sat(after->waiting, before->waiting) + ran <
				 kp_sub_sat(tracing->stopped_by, tracee->displaced_at);
	/* That errs on the high side when the tracer has itself had to wait for a CPU. */
	bool plausible = tracee->hits < tracee->cpu_time / period + SPARE_HITS;
	bool at_first = after->count == before->count ||
			(tracee->displaced_at && waited_only_since && plausible);
	return at_first + KP_MIN(tracee->later_ticks, (ran + period / 2) / period);
}

static void post_samples(struct kp_tracee *tracee, const struct kp_regs *stopped, uint64_t hits,
			 struct kp_tracer_state *tracing)
{
	uint64_t address = kp_regs_address(stopped);
	if (!kp_reported_maps_are_current(tracee->mappings, tracee->tid, address))
		kp_reported_maps_refresh(tracee->mappings, tracee->pid, tracee->tid,
					 &tracing->outbox);

	struct kp_record record = kp_tracee_record(tracee, KP_RECORD_SAMPLE);
	record.sample = (struct kp_sample){ .address = address,
					    .period = tracing->period,
					    .mode = KP_MODE_USER };
	uint64_t registers[KP_SAMPLED_REGISTERS];
	if (tracing->stack) {
		size_t wanted = tracing->plan->attrs[0].sample_stack_user;
		size_t size =
			kp_proc_copy(stopped->tid, kp_regs_stack(stopped), tracing->stack, wanted);
		kp_regs_export(stopped, registers);
		record.sample.user = (struct kp_user_state){ .registers = registers,
							     .register_mask = KP_USER_REGISTERS,
							     .stack = tracing->stack,
							     .stack_size = size,
							     .stack_ended = size < wanted };
	}
	while (hits--)
		tracing->lost += !kp_record_pipe_put(&tracing->outbox, &record);
}

uint64_t kp_tracee_stopped(struct kp_tracee *tracee, const struct kp_regs *stopped,
			   struct kp_tracer_state *tracing)
{
	uint64_t turns_before = tracee->turns.count;
	uint64_t quiet_since = tracee->active_at + tracing->period + tracing->jitter;
	kp_tracee_measure(tracee, tracing);

	uint64_t hits = tracee->caught ? count_hits(tracee, tracing) : 0;
	if (hits && tracing->sampling && kp_plan_samples_cpu(tracing->plan, tracee->cpu) &&
	    (tracing->wants_calls || !kp_regs_is_in_call(stopped)))
		post_samples(tracee, stopped, hits, tracing);
	tracee->hits += hits;
	tracee->interrupted = false;
	tracee->caught = false;
	tracee->later_ticks = 0;

	/* If its one turn since the last tick was to stop, it has slept since it was last active.
	 */
	return tracee->turns.count == turns_before + 1 ? KP_MIN(quiet_since, kp_now()) : kp_now();
}
