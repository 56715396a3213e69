#include "session/common/attach.h"

#include "base/clock.h"
#include "base/macros.h"

enum {
	/* Threads born during one pass over a process are caught by the next. */
	MOST_PASSES = 4,
	/* Searching may take one part in this many of a CPU. */
	SEARCH_SHARE = 100,
};

struct ranked {
	pid_t tid;
	uint64_t merit;
};

static int by_merit(const void *first, const void *second)
{
	const struct ranked *a = first;
	const struct ranked *b = second;
	return KP_COMPARE(b->merit, a->merit) ?: KP_COMPARE(a->tid, b->tid);
}

/* For when descriptors may run out: the first thread, which most often starts the others; then
 * those that are running; then those that have run the most. */
static void put_busiest_first(pid_t pid, kp_pids *tids)
{
	KP_AUTO_FREE struct ranked *ranks = calloc(tids->count, sizeof *ranks);
	if (!ranks)
		return;
	for (size_t i = 0; i < tids->count; i++) {
		struct kp_proc_stat stat;
		ranks[i].tid = tids->items[i];
		if (ranks[i].tid == pid)
			ranks[i].merit = UINT64_MAX;
		else if (kp_proc_read_thread(pid, ranks[i].tid, &stat))
			ranks[i].merit = (stat.runnable ? UINT64_MAX / 2 : 0) + stat.cpu_time.user +
					 stat.cpu_time.kernel;
	}
	qsort(ranks, tids->count, sizeof *ranks, by_merit);
	for (size_t i = 0; i < tids->count; i++)
		tids->items[i] = ranks[i].tid;
}

/* Returns the number of threads newly attached, or -1. */
static int attach_threads(struct kp_attacher *enlister, pid_t pid, bool first_pass,
			  struct kp_error *err)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(pid, &tids);
	if (first_pass && tids.count > 2)
		put_busiest_first(pid, &tids);
	/* The records say which of them have inherited the events already. */
	if (kp_sampler_drain(enlister->sampler, err))
		return -1;

	int attached = 0;
	KP_EACH(tid, &tids) {
		if (kp_sampler_covers(enlister->sampler, *tid))
			continue;
		if (kp_sampler_attach(enlister->sampler, *tid, err) == 0)
			attached++;
		else if (err->errnum != ESRCH)
			return -1;
	}
	return attached;
}

static int attach_process(struct kp_attacher *enlister, pid_t pid, struct kp_error *err)
{
	int attached = attach_threads(enlister, pid, true, err);
	for (int pass = 1; pass < MOST_PASSES && attached > 0; pass++)
		attached = attach_threads(enlister, pid, false, err);
	return attached < 0 ? -1 : 0;
}

static bool is_refusal(const struct kp_error *err)
{
	return err->errnum == EACCES || err->errnum == EPERM;
}

static int enlist_given(struct kp_attacher *enlister, pid_t pid, struct kp_error *err)
{
	if (enlister->access->every_task || attach_process(enlister, pid, err) == 0)
		return kp_machine_scan(enlister->space, pid, err);
	/* Some of the threads are better than none, and the rest are measured and reported. */
	if (err->errnum == EMFILE && kp_sampler_covers(enlister->sampler, pid)) {
		enlister->out_of_descriptors = true;
		return kp_machine_scan(enlister->space, pid, err);
	}
	if (is_refusal(err) && !enlister->may_attach_to_all) {
		kp_describe(err, 0,
			    "cannot sample process %d: it belongs to another user, or has "
			    "more privileges",
			    pid);
		kp_access_suggest(true, err);
	}
	return -1;
}

static int enlist_found(struct kp_attacher *enlister, pid_t pid, struct kp_error *err)
{
	bool per_task = !enlister->access->every_task;
	if (!kp_machine_wants(enlister->space, pid))
		return 0;
	if (per_task && !kp_target_is_whole_system(enlister->target))
		kp_cpu_meter_read(&enlister->meter, pid);
	if (per_task && kp_sampler_covers(enlister->sampler, pid))
		return 0;
	if (per_task && !enlister->may_attach_to_all && !kp_proc_is_own(pid)) {
		enlister->refused = true;
		return 0;
	}
	if (per_task && attach_process(enlister, pid, err)) {
		if (!is_refusal(err) && err->errnum != EMFILE)
			return -1;
		enlister->refused |= is_refusal(err);
		enlister->out_of_descriptors |= err->errnum == EMFILE;
	}
	if (kp_machine_scan(enlister->space, pid, err))
		return -1;
	/* On a big machine the search is long enough for the rings to fill. */
	return kp_sampler_drain(enlister->sampler, err);
}

static int search(struct kp_attacher *enlister, struct kp_error *err)
{
	const struct kp_target *target = enlister->target;
	if (kp_target_is_selective(target) && !target->names.count)
		return 0;
	KP_AUTO_VEC kp_pids pids = { 0 };
	if (!kp_proc_list_processes(&pids))
		return kp_fail(err, errno, "cannot list the processes in /proc");
	KP_EACH(pid, &pids) {
		if (enlist_found(enlister, *pid, err))
			return -1;
	}
	return 0;
}

int kp_attach_running(struct kp_attacher *enlister, struct kp_error *err)
{
	const struct kp_target *target = enlister->target;
	if (target->command && kp_sampler_attach(enlister->sampler, target->command, err))
		return -1;
	KP_EACH(pid, &target->pids) {
		if (enlist_given(enlister, *pid, err))
			return -1;
	}
	return search(enlister, err);
}

int kp_attach_new(struct kp_attacher *enlister, struct kp_error *err)
{
	if (enlister->access->every_task || kp_now() < enlister->next_search)
		return 0;
	uint64_t cpu_time = kp_clock_read(CLOCK_THREAD_CPUTIME_ID);
	int status = search(enlister, err);
	enlister->next_search =
		kp_now() + (kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time) * SEARCH_SHARE;
	return status;
}

int kp_attacher_read_cpu_time(struct kp_attacher *enlister, struct kp_error *err)
{
	const struct kp_target *target = enlister->target;
	if (kp_target_is_whole_system(target))
		return 0;
	if (!enlister->meter.readings && !kp_cpu_meter_start(&enlister->meter))
		return kp_no_memory(err);
	if (target->command)
		enlister->unmetered |= !kp_cpu_meter_read(&enlister->meter, target->command);
	KP_EACH(pid, &target->pids)
		enlister->unmetered |= !kp_cpu_meter_read(&enlister->meter, *pid);
	return enlister->access->every_task ? 0 : search(enlister, err);
}
