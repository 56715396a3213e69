#include "session/wakeups/thread_states.h"

#include "base/macros.h"
#include "session/wakeups/waker.h"

/* A wait that has lost its user stack is worth a look at /proc once it is this long. */
static const uint64_t worth_a_peek = 20 * KP_MILLISECOND;

/* Thousands of threads may be waiting for one, and the rings must not fill meanwhile. */
static const uint64_t longest_peeking = 5 * KP_MILLISECOND;

struct sleeper {
	uint32_t pid, tid;
	uint32_t process, thread; /* in the catalog */
	bool chosen;
	enum {
		AWAKE,
		PRESUMED,
		BLOCKED
	} state;
	bool uncounted; /* its wait began before the kernel was counting */
	bool has_left;  /* its CPU, since it blocked */
	bool peeked, found_blocked;
	uint64_t since;
	uint64_t alarm; /* when its time-out is due, or 0 */
	struct kp_split_stack stack;
	struct kp_waker waking;
};

/* For a walk over all sleepers, which ends at the first failure. */
struct visit {
	struct kp_thread_states *sleepers;
	int (*act)(struct kp_thread_states *sleepers, struct sleeper *sleeper, uint64_t time,
		   struct kp_error *err);
	uint64_t time;
	struct kp_error *err;
	int status;
};

static void visit_one(void *sleeper, void *context)
{
	struct visit *visit = context;
	visit->status =
		visit->status ?: visit->act(visit->sleepers, sleeper, visit->time, visit->err);
}

static int visit_all(struct visit visit)
{
	kp_idmap_each(visit.sleepers->threads, visit_one, &visit);
	return visit.status;
}

int kp_thread_states_init(struct kp_thread_states *sleepers, struct kp_waits *waits,
			  struct kp_machine *space, struct kp_catalog *catalog, uint32_t stack_size,
			  struct kp_error *err)
{
	*sleepers = (struct kp_thread_states){
		.waits = waits,
		.space = space,
		.catalog = catalog,
		.threads = kp_idmap_create(sizeof(struct sleeper)),
		.peeker = { .symbols = kp_machine_kernel_symbols(space), .stack_size = stack_size },
	};
	return sleepers->threads ? 0 : kp_no_memory(err);
}

static void free_sleeper(void *value, void *unused)
{
	(void)unused;
	struct sleeper *sleeper = value;
	kp_split_stack_deinit(&sleeper->stack);
	kp_split_stack_deinit(&sleeper->waking.stack);
}

void kp_thread_states_deinit(struct kp_thread_states *sleepers)
{
	if (sleepers->threads)
		kp_idmap_each(sleepers->threads, free_sleeper, NULL);
	kp_idmap_destroy(KP_TAKE(sleepers->threads));
	kp_proc_stack_deinit(&sleepers->peeker);
	kp_vec_deinit(&sleepers->sleeper_stack);
	kp_vec_deinit(&sleepers->waker_stack);
}

static void forget_wait(struct sleeper *sleeper)
{
	sleeper->state = AWAKE;
	sleeper->alarm = 0;
	sleeper->uncounted = sleeper->peeked = sleeper->found_blocked = false;
	kp_stack_half_clear(&sleeper->stack.kernel);
	kp_stack_half_clear(&sleeper->stack.user);
	kp_waker_clear(&sleeper->waking);
}

/* What /proc said after this time is not about the wait that is being counted. */
static void forget_later_peeks(struct sleeper *sleeper, uint64_t time)
{
	if (sleeper->stack.kernel.peeked && sleeper->stack.kernel.time > time)
		kp_stack_half_clear(&sleeper->stack.kernel);
	if (sleeper->stack.user.peeked && sleeper->stack.user.time > time)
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

static int identify(struct kp_thread_states *sleepers, struct sleeper *sleeper, uint64_t time,
		    struct kp_error *err)
{
	struct kp_record sample = sample_of(sleeper, time);
	struct kp_resolved_sample place;
	if (kp_machine_identify(sleepers->space, &sample, &place, err))
		return -1;
	sleeper->process = place.process;
	sleeper->thread = place.thread;
	sleeper->chosen = place.in_target;
	sleeper->since = time;
	return 0;
}

static int presume(struct kp_thread_states *sleepers, struct sleeper *sleeper, uint64_t time,
		   struct kp_error *err)
{
	bool uncounted = sleeper->uncounted;
	forget_wait(sleeper);
	sleeper->uncounted = uncounted;
	sleeper->pid = sleeper->pid ?: (uint32_t)kp_proc_leader((pid_t)sleeper->tid);
	if (!sleeper->pid)
		return 0;
	sleeper->state = PRESUMED;
	return identify(sleepers, sleeper, time, err);
}

static int join_stacks(struct kp_thread_states *sleepers, struct sleeper *sleeper,
		       struct kp_wait *wait, struct kp_error *err)
{
	struct kp_waker *waking = &sleeper->waking;
	kp_waker_drop_stale_stack(waking);
	int sleeper_cut = kp_split_stack_join(&sleeper->stack, true, sleepers->space,
					      sleepers->catalog, &sleepers->sleeper_stack, err);
	bool by_task = !wait->pair.cause && sleepers->waits->options->examples;
	int waker_cut = kp_split_stack_join(&waking->stack, by_task, sleepers->space,
					    sleepers->catalog, &sleepers->waker_stack, err);
	if (sleeper_cut < 0 || waker_cut < 0)
		return -1;
	sleepers->waits->stackless += sleeper_cut || waker_cut;
	wait->sleeper_stack = sleepers->sleeper_stack;
	wait->waker_stack = sleepers->waker_stack;
	return 0;
}

/* Some kernels now and then count a tracepoint in an interrupt, and write no record of it. */
static bool infer_time_out(struct kp_thread_states *sleepers, struct sleeper *sleeper, uint64_t end)
{
	struct kp_waker *waking = &sleeper->waking;
	if (waking->time >= sleeper->since || sleeper->alarm < sleeper->since ||
	    sleeper->alarm > end)
		return true;
	kp_waker_clear(waking);
	waking->time = sleeper->alarm;
	waking->thread = KP_NONE;
	waking->cause = kp_intern(sleepers->catalog->strings, KP_TIMER);
	sleepers->waits->inferred += sleeper->chosen;
	return waking->cause;
}

static int count_wait(struct kp_thread_states *sleepers, struct sleeper *sleeper, uint64_t end,
		      bool ended, struct kp_error *err)
{
	struct kp_waits *waits = sleepers->waits;
	const struct kp_waker *waking = &sleeper->waking;
	if (sleeper->state == AWAKE ||
	    (sleeper->state == PRESUMED && !waking->time && !sleeper->found_blocked))
		return 0;
	sleepers->accounted += !sleeper->uncounted;
	if (!sleeper->chosen)
		return 0;

	uint64_t woken = waking->time ? KP_MAX(waking->time, sleeper->since) : end;
	struct kp_wait wait = { .pair = { sleeper->thread, waking->thread, waking->cause },
				.process = sleeper->process,
				.began = kp_sub_sat(sleeper->since, sleepers->start),
				.blocked = kp_sub_sat(woken, sleeper->since),
				.delay = kp_sub_sat(end, woken),
				.ended = ended,
				.partial = sleeper->state == PRESUMED };
	if (kp_wait_length(&wait) < waits->options->shortest) {
		waits->too_short++;
		return 0;
	}
	if (!waking->time) {
		wait.pair.waker = KP_NONE;
		wait.pair.cause = kp_intern(sleepers->catalog->strings,
					    ended ? KP_UNKNOWN : KP_STILL_BLOCKED);
		if (!wait.pair.cause)
			return kp_no_memory(err);
		waits->unexplained += ended;
	}
	if (ended)
		forget_later_peeks(sleeper, woken);
	if (waits->options->stacks && join_stacks(sleepers, sleeper, &wait, err))
		return -1;
	return kp_waits_add(waits, &wait) ? 0 : kp_no_memory(err);
}

static int block(struct kp_thread_states *sleepers, struct sleeper *sleeper,
		 const struct kp_sched_event *turn, struct kp_error *err)
{
	/* A thread that was born as its parent was attached to has two taps, which both count. */
	sleepers->accounted += sleeper->state == BLOCKED && !sleeper->has_left;
	sleeper->has_left = false;
	forget_later_peeks(sleeper, 0);
	sleeper->state = BLOCKED;
	sleeper->uncounted = sleeper->peeked = false;
	sleeper->pid = turn->sample->pid;
	if (identify(sleepers, sleeper, turn->time, err))
		return -1;
	return sleepers->waits->options->stacks && sleeper->chosen
		       ? kp_stack_half_set(&sleeper->stack.kernel, sleepers->space, turn->sample,
					   KP_CONTEXT_KERNEL, err)
		       : 0;
}

static int take_turn(struct kp_thread_states *sleepers, struct sleeper *sleeper,
		     const struct kp_sched_event *turn, struct kp_error *err)
{
	/* The rings may still hold a little of what came before. */
	if (sleeper->state == PRESUMED && turn->time < sleeper->since &&
	    turn->kind == KP_SCHED_WOKEN)
		return 0;
	int status = 0;
	switch (turn->kind) {
	case KP_SCHED_WATCHED:
		sleeper->uncounted = true;
		return presume(sleepers, sleeper, turn->time, err);
	case KP_SCHED_BLOCKS:
		return block(sleepers, sleeper, turn, err);
	case KP_SCHED_WOKEN:
		return kp_waker_set(&sleeper->waking, turn, sleepers->waits->options->examples,
				    sleepers->space, sleepers->catalog->strings, err);
	case KP_SCHED_SLEEPER_STACK:
	case KP_SCHED_WAKER_STACK:
		return kp_stack_half_set(turn->kind == KP_SCHED_WAKER_STACK
						 ? &sleeper->waking.stack.user
						 : &sleeper->stack.user,
					 sleepers->space, turn->sample, KP_CONTEXT_KERNEL, err);
	case KP_SCHED_SETS_TIMEOUT:
		sleeper->alarm = turn->expires;
		return 0;
	case KP_SCHED_RUNS:
		if (sleeper->state == BLOCKED && !infer_time_out(sleepers, sleeper, turn->time))
			return kp_no_memory(err);
		if (turn->time >= sleeper->since)
			status = count_wait(sleepers, sleeper, turn->time, true, err);
		forget_wait(sleeper);
		return status;
	case KP_SCHED_LEAVES:
		sleeper->has_left = true;
		if (sleeper->state != BLOCKED)
			forget_wait(sleeper);
		return 0;
	default:
		free_sleeper(sleeper, NULL);
		kp_idmap_remove(sleepers->threads, turn->tid);
		return 0;
	}
}

static int handle(void *context, const struct kp_sched_event *turn, struct kp_error *err)
{
	struct kp_thread_states *sleepers = context;
	if (turn->kind == KP_SCHED_GAP) {
		sleepers->waits->gaps++;
		return visit_all((struct visit){ sleepers, presume, turn->time, err, 0 });
	}
	struct sleeper *sleeper = kp_idmap_insert(sleepers->threads, turn->tid);
	if (!sleeper)
		return kp_no_memory(err);
	sleeper->tid = turn->tid;
	return take_turn(sleepers, sleeper, turn, err);
}

struct kp_sched_event_sink kp_thread_states_sink(struct kp_thread_states *sleepers)
{
	return (struct kp_sched_event_sink){ handle, sleepers };
}

static int peek_at_half(struct kp_thread_states *sleepers, struct sleeper *sleeper, bool user,
			struct kp_error *err)
{
	struct kp_stack_half *half = user ? &sleeper->stack.user : &sleeper->stack.kernel;
	struct kp_record sample = sample_of(sleeper, 0);
	if (half->time)
		return 0;
	if (!(user ? kp_proc_stack_read_user : kp_proc_stack_read_kernel)(
		    &sleepers->peeker, (pid_t)sleeper->tid, &sample.sample))
		return kp_no_memory(err);
	if (user && !sample.sample.user.registers)
		return 0;
	sample.time = kp_now();
	int status = kp_stack_half_set(half, sleepers->space, &sample, KP_CONTEXT_KERNEL, err);
	half->peeked = true;
	return status;
}

static int peek(struct kp_thread_states *sleepers, struct sleeper *sleeper, uint64_t now,
		struct kp_error *err)
{
	bool stacks = sleepers->waits->options->stacks;
	bool lacks_stack = sleeper->state == BLOCKED && stacks && !sleeper->stack.user.time &&
			   now >= sleeper->since + worth_a_peek;
	if (!sleeper->chosen || sleeper->peeked || !(lacks_stack || sleeper->state == PRESUMED))
		return 0;
	sleepers->behind = kp_now() > now + longest_peeking;
	if (sleepers->behind)
		return 0;
	sleeper->peeked = true;
	sleeper->found_blocked = kp_thread_is_blocked((pid_t)sleeper->tid);
	if (!sleeper->found_blocked || !stacks)
		return 0;
	return peek_at_half(sleepers, sleeper, false, err)
		       ?: peek_at_half(sleepers, sleeper, true, err);
}

int kp_thread_states_read_proc(struct kp_thread_states *sleepers, struct kp_error *err)
{
	sleepers->behind = false;
	return visit_all((struct visit){ sleepers, peek, kp_now(), err, 0 });
}

/* A waking from before it blocked would have had it running by now, so that was of no effect. */
static int count_unfinished(struct kp_thread_states *sleepers, struct sleeper *sleeper,
			    uint64_t end, struct kp_error *err)
{
	if (sleeper->waking.time < sleeper->since)
		kp_waker_clear(&sleeper->waking);
	return count_wait(sleepers, sleeper, end, sleeper->waking.time, err);
}

int kp_thread_states_finish(struct kp_thread_states *sleepers, uint64_t end, uint64_t blocks,
			    struct kp_error *err)
{
	if (visit_all((struct visit){ sleepers, count_unfinished, end, err, 0 }))
		return -1;
	sleepers->waits->lost = kp_sub_sat(blocks, sleepers->accounted);
	return 0;
}
