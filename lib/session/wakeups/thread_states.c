#include "session/wakeups/thread_states.h"

#include "base/macros.h"
#include "base/text.h"
#include "session/wakeups/split_stack.h"

#define TIMER "[timer]"

/* A wait with no user stack gets one from /proc once it has lasted this long. */
static const uint64_t min_wait_for_proc = 20 * KP_MILLISECOND;

/* Limits one reading of /proc: with thousands of threads, the ring buffers could fill meanwhile. */
static const uint64_t max_proc_time = 5 * KP_MILLISECOND;

/* The two records of one wakeup are a microsecond apart, unless a hypervisor preempts the waker. */
static const uint64_t max_record_skew = 20 * KP_MILLISECOND;

/* The latest wakeup of a thread. */
struct waker {
	uint64_t time;   /* 0 if there has been none */
	uint32_t thread; /* this and `cause` are as in struct kp_wait_pair */
	const char *cause;
	struct kp_split_stack stack;
};

/* A watched thread, and its current wait. */
struct sleeper {
	uint32_t pid, tid;
	uint32_t process, thread; /* in the catalog */
	bool in_target;
	enum {
		AWAKE,
		PRESUMED,
		BLOCKED
	} state;
	bool uncounted;                /* its wait began before the kernel was counting */
	bool has_left;                 /* it has left its CPU since it blocked */
	bool proc_read, found_blocked; /* /proc was read in this wait, and agreed */
	uint64_t since;
	uint64_t timeout; /* when its timeout expires, or 0 */
	struct kp_split_stack stack;
	struct waker waker;
};

/* A walk over all threads, which stops acting at the first failure. */
struct visit {
	struct kp_thread_states *states;
	int (*act)(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t time,
		   struct kp_error *err);
	uint64_t time;
	struct kp_error *err;
	int status;
};

static void visit_one(void *sleeper, void *context)
{
	struct visit *visit = context;
	visit->status =
		visit->status ?: visit->act(visit->states, sleeper, visit->time, visit->err);
}

static int visit_all(struct visit visit)
{
	kp_idmap_each(visit.states->threads, visit_one, &visit);
	return visit.status;
}

int kp_thread_states_init(struct kp_thread_states *states, struct kp_waits *waits,
			  struct kp_machine *machine, struct kp_catalog *catalog,
			  uint32_t stack_size, struct kp_error *err)
{
	*states = (struct kp_thread_states){
		.waits = waits,
		.machine = machine,
		.catalog = catalog,
		.threads = kp_idmap_create(sizeof(struct sleeper)),
		.proc_stack = { .symbols = kp_kernel_names_table(kp_machine_kernel_names(machine)),
				.stack_size = stack_size },
	};
	return states->threads ? 0 : kp_no_memory(err);
}

static void free_sleeper(void *value, void *unused)
{
	(void)unused;
	struct sleeper *sleeper = value;
	kp_split_stack_deinit(&sleeper->stack);
	kp_split_stack_deinit(&sleeper->waker.stack);
}

void kp_thread_states_deinit(struct kp_thread_states *states)
{
	if (states->threads)
		kp_idmap_each(states->threads, free_sleeper, NULL);
	kp_idmap_destroy(KP_TAKE(states->threads));
	kp_proc_stack_deinit(&states->proc_stack);
	kp_vec_deinit(&states->sleeper_stack);
	kp_vec_deinit(&states->waker_stack);
}

static void clear_waker(struct waker *waker)
{
	waker->time = 0;
	kp_split_stack_clear(&waker->stack);
}

static void reset_wait(struct sleeper *sleeper)
{
	sleeper->state = AWAKE;
	sleeper->timeout = 0;
	sleeper->uncounted = sleeper->proc_read = sleeper->found_blocked = false;
	kp_split_stack_clear(&sleeper->stack);
	clear_waker(&sleeper->waker);
}

/* A stack that was read from /proc after `time` does not belong to the current wait. */
static void drop_proc_stacks_after(struct sleeper *sleeper, uint64_t time)
{
	if (sleeper->stack.kernel.from_proc && sleeper->stack.kernel.time > time)
		kp_stack_half_clear(&sleeper->stack.kernel);
	if (sleeper->stack.user.from_proc && sleeper->stack.user.time > time)
		kp_stack_half_clear(&sleeper->stack.user);
}

static struct kp_record sample_of(const struct sleeper *sleeper, uint64_t time)
{
	return (struct kp_record){ .kind = KP_RECORD_SAMPLE,
				   .time = time,
				   .pid = sleeper->pid,
				   .tid = sleeper->tid,
				   .sample.mode = KP_MODE_KERNEL };
}

static int identify_thread(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t time,
			   struct kp_error *err)
{
	struct kp_record sample = sample_of(sleeper, time);
	struct kp_resolved_sample resolved;
	if (kp_machine_identify(states->machine, &sample, &resolved, err))
		return -1;
	sleeper->process = resolved.process;
	sleeper->thread = resolved.thread;
	sleeper->in_target = resolved.in_target;
	sleeper->since = time;
	return 0;
}

static int presume_blocked(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t time,
			   struct kp_error *err)
{
	bool uncounted = sleeper->uncounted;
	reset_wait(sleeper);
	sleeper->uncounted = uncounted;
	sleeper->pid = sleeper->pid ?: (uint32_t)kp_proc_tgid((pid_t)sleeper->tid);
	if (!sleeper->pid)
		return 0;
	sleeper->state = PRESUMED;
	return identify_thread(states, sleeper, time, err);
}

static int join_stacks(struct kp_thread_states *states, struct sleeper *sleeper,
		       struct kp_wait *wait, struct kp_error *err)
{
	struct waker *waker = &sleeper->waker;
	/* The waker's user stack may be left over from an earlier wakeup. */
	struct kp_stack_half *user = &waker->stack.user;
	uint64_t skew = KP_MAX(user->time, waker->time) - KP_MIN(user->time, waker->time);
	if (user->tid != waker->stack.kernel.tid || skew > max_record_skew)
		kp_stack_half_clear(user);

	int sleeper_truncated = kp_split_stack_join(&sleeper->stack, true, states->machine,
						    states->catalog, &states->sleeper_stack, err);
	bool by_task = !wait->pair.cause && states->waits->options->examples;
	int waker_truncated = kp_split_stack_join(&waker->stack, by_task, states->machine,
						  states->catalog, &states->waker_stack, err);
	if (sleeper_truncated < 0 || waker_truncated < 0)
		return -1;
	states->waits->incomplete_stacks += sleeper_truncated || waker_truncated;
	wait->sleeper_stack = states->sleeper_stack;
	wait->waker_stack = states->waker_stack;
	return 0;
}

/* Some kernels occasionally count a tracepoint in an interrupt but write no record. If no wakeup
 * was seen and the timeout has expired, the timer is the waker. False if memory ran out. */
static bool infer_timeout(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t end)
{
	struct waker *waker = &sleeper->waker;
	if (waker->time >= sleeper->since || sleeper->timeout < sleeper->since ||
	    sleeper->timeout > end)
		return true;
	clear_waker(waker);
	waker->time = sleeper->timeout;
	waker->thread = KP_NONE;
	waker->cause = kp_intern(states->catalog->strings, TIMER);
	states->waits->inferred += sleeper->in_target;
	return waker->cause;
}

static int count_wait(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t end,
		      bool ended, struct kp_error *err)
{
	struct kp_waits *waits = states->waits;
	const struct waker *waker = &sleeper->waker;
	if (sleeper->state == AWAKE ||
	    (sleeper->state == PRESUMED && !waker->time && !sleeper->found_blocked))
		return 0;
	states->accounted += !sleeper->uncounted;
	if (!sleeper->in_target)
		return 0;

	uint64_t woken = waker->time ? KP_MAX(waker->time, sleeper->since) : end;
	struct kp_wait wait = { .pair = { sleeper->thread, waker->thread, waker->cause },
				.process = sleeper->process,
				.began = kp_sub_sat(sleeper->since, states->start),
				.blocked = kp_sub_sat(woken, sleeper->since),
				.delay = kp_sub_sat(end, woken),
				.ended = ended,
				.partial = sleeper->state == PRESUMED };
	if (kp_wait_length(&wait) < waits->options->min_length) {
		waits->too_short++;
		return 0;
	}
	if (!waker->time) {
		wait.pair.waker = KP_NONE;
		wait.pair.cause =
			kp_intern(states->catalog->strings, ended ? KP_UNKNOWN : KP_STILL_BLOCKED);
		if (!wait.pair.cause)
			return kp_no_memory(err);
		waits->unexplained += ended;
	}
	if (ended)
		drop_proc_stacks_after(sleeper, woken);
	if (waits->options->stacks && join_stacks(states, sleeper, &wait, err))
		return -1;
	return kp_waits_add(waits, &wait) ? 0 : kp_no_memory(err);
}

static int begin_wait(struct kp_thread_states *states, struct sleeper *sleeper,
		      const struct kp_sched_event *event, struct kp_error *err)
{
	/* A thread born while its parent was attached has two tracepoint events; both count. */
	states->accounted += sleeper->state == BLOCKED && !sleeper->has_left;
	sleeper->has_left = false;
	drop_proc_stacks_after(sleeper, 0);
	sleeper->state = BLOCKED;
	sleeper->uncounted = sleeper->proc_read = false;
	sleeper->pid = event->sample->pid;
	if (identify_thread(states, sleeper, event->time, err))
		return -1;
	return states->waits->options->stacks && sleeper->in_target
		       ? kp_stack_half_set(&sleeper->stack.kernel, states->machine, event->sample,
					   KP_CONTEXT_KERNEL, err)
		       : 0;
}

/* On x86, inter-processor interrupts have no named handler, but each has its own entry point. */
static const char *vector_name(const struct kp_machine *machine, const struct kp_sample *sample)
{
	static const char *const prefixes[] = { "asm_sysvec_", "fred_sysvec_" };
	for (size_t i = 0; i < sample->callchain_length; i++) {
		const char *name =
			kp_kernel_names_at(kp_machine_kernel_names(machine), sample->callchain[i])
				->name;
		for (size_t j = 0; j < KP_COUNT(prefixes); j++) {
			if (kp_starts_with(name, prefixes[j]))
				return name + strlen(prefixes[j]);
		}
	}
	return "unknown";
}

static const char *cause_of(const struct kp_sched_event *event, const struct kp_machine *machine,
			    struct kp_strings *strings)
{
	const char *name = event->interrupt;
	switch (event->context) {
	case KP_WAKEUP_TIMER:
		return kp_intern(strings, TIMER);
	case KP_WAKEUP_IRQ:
		return kp_internf(strings, "[irq %s]",
				  *name ? name : vector_name(machine, &event->sample->sample));
	case KP_WAKEUP_SOFTIRQ:
		return kp_internf(strings, "[softirq %s]", *name ? name : "unknown");
	default:
		return kp_intern(strings, "[idle]");
	}
}

static int set_waker(struct kp_thread_states *states, struct waker *waker,
		     const struct kp_sched_event *event, struct kp_error *err)
{
	bool by_task = event->context == KP_WAKEUP_TASK;
	struct kp_resolved_sample resolved = { .thread = KP_NONE };
	if (by_task && kp_machine_identify(states->machine, event->sample, &resolved, err))
		return -1;
	waker->time = event->time;
	waker->thread = resolved.thread;
	waker->cause = by_task ? NULL : cause_of(event, states->machine, states->catalog->strings);
	if (!by_task && !waker->cause)
		return kp_no_memory(err);
	if (!states->waits->options->examples)
		return 0;
	return kp_stack_half_set(&waker->stack.kernel, states->machine, event->sample,
				 by_task ? KP_CONTEXT_KERNEL : KP_CONTEXT_IRQ, err);
}

static int apply_event(struct kp_thread_states *states, struct sleeper *sleeper,
		       const struct kp_sched_event *event, struct kp_error *err)
{
	/* The ring buffers may still hold a few events from before the presumed wait. */
	if (sleeper->state == PRESUMED && event->time < sleeper->since &&
	    event->kind == KP_SCHED_WOKEN)
		return 0;
	int status = 0;
	switch (event->kind) {
	case KP_SCHED_WATCHED:
		sleeper->uncounted = true;
		return presume_blocked(states, sleeper, event->time, err);
	case KP_SCHED_BLOCKS:
		return begin_wait(states, sleeper, event, err);
	case KP_SCHED_WOKEN:
		return set_waker(states, &sleeper->waker, event, err);
	case KP_SCHED_SLEEPER_STACK:
	case KP_SCHED_WAKER_STACK:
		return kp_stack_half_set(event->kind == KP_SCHED_WAKER_STACK
						 ? &sleeper->waker.stack.user
						 : &sleeper->stack.user,
					 states->machine, event->sample, KP_CONTEXT_KERNEL, err);
	case KP_SCHED_SETS_TIMEOUT:
		sleeper->timeout = event->expires;
		return 0;
	case KP_SCHED_RUNS:
		if (sleeper->state == BLOCKED && !infer_timeout(states, sleeper, event->time))
			return kp_no_memory(err);
		if (event->time >= sleeper->since)
			status = count_wait(states, sleeper, event->time, true, err);
		reset_wait(sleeper);
		return status;
	case KP_SCHED_LEAVES:
		sleeper->has_left = true;
		if (sleeper->state != BLOCKED)
			reset_wait(sleeper);
		return 0;
	default:
		free_sleeper(sleeper, NULL);
		kp_idmap_remove(states->threads, event->tid);
		return 0;
	}
}

static int handle_event(void *context, const struct kp_sched_event *event, struct kp_error *err)
{
	struct kp_thread_states *states = context;
	if (event->kind == KP_SCHED_GAP) {
		states->waits->gaps++;
		return visit_all((struct visit){ states, presume_blocked, event->time, err, 0 });
	}
	struct sleeper *sleeper = kp_idmap_insert(states->threads, event->tid);
	if (!sleeper)
		return kp_no_memory(err);
	sleeper->tid = event->tid;
	return apply_event(states, sleeper, event, err);
}

struct kp_sched_event_sink kp_thread_states_sink(struct kp_thread_states *states)
{
	return (struct kp_sched_event_sink){ handle_event, states };
}

static int read_half(struct kp_thread_states *states, struct sleeper *sleeper, bool user,
		     struct kp_error *err)
{
	struct kp_stack_half *half = user ? &sleeper->stack.user : &sleeper->stack.kernel;
	struct kp_record sample = sample_of(sleeper, 0);
	if (half->time)
		return 0;
	if (!(user ? kp_proc_stack_read_user : kp_proc_stack_read_kernel)(
		    &states->proc_stack, (pid_t)sleeper->tid, &sample.sample))
		return kp_no_memory(err);
	if (user && !sample.sample.user.registers)
		return 0;
	sample.time = kp_now();
	int status = kp_stack_half_set(half, states->machine, &sample, KP_CONTEXT_KERNEL, err);
	half->from_proc = true;
	return status;
}

static int read_proc(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t now,
		     struct kp_error *err)
{
	bool stacks = states->waits->options->stacks;
	bool lacks_stack = sleeper->state == BLOCKED && stacks && !sleeper->stack.user.time &&
			   now >= sleeper->since + min_wait_for_proc;
	if (!sleeper->in_target || sleeper->proc_read ||
	    !(lacks_stack || sleeper->state == PRESUMED))
		return 0;
	states->behind = kp_now() > now + max_proc_time;
	if (states->behind)
		return 0;
	sleeper->proc_read = true;
	sleeper->found_blocked = kp_proc_is_blocked((pid_t)sleeper->tid);
	if (!sleeper->found_blocked || !stacks)
		return 0;
	return read_half(states, sleeper, false, err) ?: read_half(states, sleeper, true, err);
}

int kp_thread_states_read_proc(struct kp_thread_states *states, struct kp_error *err)
{
	states->behind = false;
	return visit_all((struct visit){ states, read_proc, kp_now(), err, 0 });
}

/* A wakeup from before the thread blocked had no effect, or the thread would have run by now. */
static int count_unfinished(struct kp_thread_states *states, struct sleeper *sleeper, uint64_t end,
			    struct kp_error *err)
{
	if (sleeper->waker.time < sleeper->since)
		clear_waker(&sleeper->waker);
	return count_wait(states, sleeper, end, sleeper->waker.time, err);
}

int kp_thread_states_finish(struct kp_thread_states *states, uint64_t end, uint64_t blocks,
			    struct kp_error *err)
{
	if (visit_all((struct visit){ states, count_unfinished, end, err, 0 }))
		return -1;
	states->waits->lost = kp_sub_sat(blocks, states->accounted);
	return 0;
}
