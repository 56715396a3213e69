#include "session/common/attach.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

/* Threads that start during one pass over a process are caught by the next pass. */
enum {
	MAX_PASSES = 4
};

struct ranked {
	pid_t tid;
	uint64_t priority;
};

static int by_priority(const void *first, const void *second)
{
	const struct ranked *a = first;
	const struct ranked *b = second;
	return KP_COMPARE(b->priority, a->priority) ?: KP_COMPARE(a->tid, b->tid);
}

/* Orders threads in case descriptors run out: the main thread, which usually starts the others;
 * then runnable threads; then by CPU time. */
static void put_busiest_first(pid_t pid, kp_pids *tids)
{
	KP_AUTO_FREE struct ranked *ranks = calloc(tids->count, sizeof *ranks);
	if (!ranks)
		return;
	for (size_t i = 0; i < tids->count; i++) {
		struct kp_proc_stat stat;
		ranks[i].tid = tids->items[i];
		if (ranks[i].tid == pid)
			ranks[i].priority = UINT64_MAX;
		else if (kp_proc_read_thread(pid, ranks[i].tid, &stat))
			ranks[i].priority = (stat.runnable ? UINT64_MAX / 2 : 0) +
					    stat.cpu_time.user + stat.cpu_time.kernel;
	}
	qsort(ranks, tids->count, sizeof *ranks, by_priority);
	for (size_t i = 0; i < tids->count; i++)
		tids->items[i] = ranks[i].tid;
}

/* Returns the number of threads newly attached, or -1. */
static int attach_threads(struct kp_attacher *attacher, pid_t pid, bool first_pass,
			  struct kp_error *err)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(pid, &tids);
	if (first_pass && tids.count > 2)
		put_busiest_first(pid, &tids);
	/* Fork records show which threads have inherited the events already. */
	if (kp_sampler_drain(attacher->sampler, err))
		return -1;

	int attached = 0;
	KP_EACH(tid, &tids) {
		if (kp_sampler_covers(attacher->sampler, *tid))
			continue;
		if (kp_sampler_attach(attacher->sampler, *tid, err) == 0)
			attached++;
		else if (err->errnum != ESRCH)
			return -1;
	}
	return attached;
}

static int attach_process(struct kp_attacher *attacher, pid_t pid, struct kp_error *err)
{
	int attached = attach_threads(attacher, pid, true, err);
	for (int pass = 1; pass < MAX_PASSES && attached > 0; pass++)
		attached = attach_threads(attacher, pid, false, err);
	return attached < 0 ? -1 : 0;
}

void kp_explain_denial(const char *verb, pid_t pid, struct kp_error *err)
{
	if (!kp_is_denial(err))
		return;
	kp_error_set(err, 0,
		     "cannot %s process %d: it belongs to another user, or has more privileges",
		     verb, pid);
	kp_access_suggest(true, err);
}

static int attach_given(struct kp_attacher *attacher, pid_t pid, struct kp_error *err)
{
	if (attacher->access->every_task || attach_process(attacher, pid, err) == 0)
		return kp_machine_scan(attacher->machine, pid, err);
	/* Go on with some of the threads. The CPU time of the rest is reported as unsampled. */
	if (err->errnum == EMFILE && kp_sampler_covers(attacher->sampler, pid)) {
		attacher->out_of_descriptors = true;
		return kp_machine_scan(attacher->machine, pid, err);
	}
	if (!attacher->may_attach_to_all)
		kp_explain_denial("sample", pid, err);
	return -1;
}

static int attach_if_wanted(void *context, pid_t pid, struct kp_error *err)
{
	struct kp_attacher *attacher = context;
	bool per_task = !attacher->access->every_task;
	if (!kp_machine_wants(attacher->machine, pid))
		return 0;
	if (per_task && !kp_target_is_whole_system(attacher->target))
		kp_cpu_meter_read(&attacher->meter, pid);
	if (per_task && kp_sampler_covers(attacher->sampler, pid))
		return 0;
	if (per_task && !attacher->may_attach_to_all && !kp_proc_is_own(pid)) {
		attacher->refused = pid;
		return 0;
	}
	if (per_task && attach_process(attacher, pid, err)) {
		if (!kp_is_denial(err) && err->errnum != EMFILE)
			return -1;
		attacher->refused = kp_is_denial(err) ? pid : attacher->refused;
		attacher->out_of_descriptors |= err->errnum == EMFILE;
	}
	if (kp_machine_scan(attacher->machine, pid, err))
		return -1;
	/* On a large machine the scan takes long enough for the ring buffers to fill. */
	return kp_sampler_drain(attacher->sampler, err);
}

static int scan_processes(struct kp_attacher *attacher, struct kp_error *err)
{
	return kp_target_needs_scan(attacher->target)
		       ? kp_each_process(attach_if_wanted, attacher, err)
		       : 0;
}

void kp_attacher_deinit(struct kp_attacher *attacher)
{
	kp_cpu_meter_deinit(&attacher->meter);
	kp_process_scan_deinit(&attacher->scan);
}

static int count_if_child(void *context, pid_t pid, struct kp_error *err)
{
	(void)err;
	struct kp_attacher *attacher = context;
	struct kp_proc_stat stat;
	attacher->children_left_out += pid != getpid() && kp_proc_read_stat(pid, &stat) &&
				       !stat.ended && !kp_target_has_pid(attacher->target, pid) &&
				       kp_target_has_pid(attacher->target, stat.parent);
	return 0;
}

int kp_attach_running(struct kp_attacher *attacher, struct kp_error *err)
{
	const struct kp_target *target = attacher->target;
	if (target->command && kp_sampler_attach(attacher->sampler, target->command, err))
		return -1;
	KP_EACH(pid, &target->pids) {
		if (attach_given(attacher, *pid, err))
			return -1;
	}
	if (target->pids.count && !kp_target_needs_scan(target))
		return kp_each_process(count_if_child, attacher, err);
	return scan_processes(attacher, err);
}

int kp_attach_new(struct kp_attacher *attacher, struct kp_error *err)
{
	if (attacher->access->every_task || !kp_target_needs_scan(attacher->target))
		return 0;
	struct kp_process_scan *scan = &attacher->scan;
	return kp_process_scan_continue(scan, UINT64_MAX, attach_if_wanted, attacher, err) < 0 ? -1
											       : 0;
}

static int meter_if_wanted(void *context, pid_t pid, struct kp_error *err)
{
	(void)err;
	struct kp_attacher *attacher = context;
	if (kp_machine_wants(attacher->machine, pid))
		kp_cpu_meter_read(&attacher->meter, pid);
	return 0;
}

int kp_attacher_read_cpu_time(struct kp_attacher *attacher, struct kp_error *err)
{
	const struct kp_target *target = attacher->target;
	if (kp_target_is_whole_system(target))
		return 0;
	if (!attacher->meter.readings && !kp_cpu_meter_start(&attacher->meter))
		return kp_no_memory(err);
	if (target->command)
		attacher->unmetered |= !kp_cpu_meter_read(&attacher->meter, target->command);
	KP_EACH(pid, &target->pids)
		attacher->unmetered |= !kp_cpu_meter_read(&attacher->meter, *pid);
	if (!attacher->access->every_task)
		return scan_processes(attacher, err);
	return kp_target_needs_scan(target) ? kp_each_process(meter_if_wanted, attacher, err) : 0;
}
