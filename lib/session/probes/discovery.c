#include "session/probes/discovery.h"

#include "base/macros.h"

/* Threads that start during one pass over a process are caught by the next pass. */
enum {
	MOST_PASSES = 8
};

/* How long a process that has mapped a file is given to ring its bell. */
static const uint64_t grace = 500 * KP_MILLISECOND;
/* How long one that has ended is remembered, for the sake of its last records. */
static const uint64_t lingering = 10 * KP_SECOND;

static bool seize_threads(struct kp_probed_processes *members, pid_t pid)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	for (int pass = 0; pass < MOST_PASSES && kp_proc_list_threads(pid, &tids); pass++) {
		bool any_new = false;
		KP_EACH(tid, &tids) {
			int errnum = kp_exec_tracer_seize(&members->warden, *tid, false);
			if (errnum && errnum != EALREADY && errnum != ESRCH)
				return false;
			any_new |= !errnum;
		}
		if (!any_new)
			return true;
	}
	return false;
}

/* Takes in a process that is running already. */
static int adopt(struct kp_probed_processes *members, struct kp_pending_process suspect,
		 struct kp_error *err)
{
	pid_t pid = suspect.pid;
	struct kp_proc_stat stat;
	if (kp_probed_processes_find(members, pid) || pid == getpid())
		return 0;
	bool alive = kp_proc_read_stat(pid, &stat) && !stat.ended;
	bool is_helper = alive && stat.parent == getpid();
	if (!suspect.certain && (!alive || is_helper || !kp_machine_wants(members->space, pid)))
		return 0;
	/* If the warden has it, a notice of its birth is on the way. */
	int errnum = alive ? kp_exec_tracer_seize(&members->warden, pid, false) : ESRCH;
	if (errnum == EALREADY && !suspect.by_descent)
		return 0;

	bool held = alive && seize_threads(members, pid);
	struct kp_probed_process *process =
		kp_probed_processes_add(members, pid, suspect.by_descent, held);
	if (!process)
		return kp_no_memory(err);
	bool is_gone = errnum == ESRCH && !kp_probed_processes_move_anchor(members, process);
	/* What it has mapped by now need not be all that it has run. */
	if (is_gone || suspect.certain)
		kp_probed_processes_mark_late(members, process);
	if (is_gone) {
		kp_probed_processes_remove(members, process);
		return 0;
	}
	return kp_probed_processes_update(members, process, false, err);
}

static int adopt_if_wanted(void *context, pid_t pid, struct kp_error *err)
{
	struct kp_probed_processes *members = context;
	return kp_machine_wants(members->space, pid)
		       ? adopt(members, (struct kp_pending_process){ .pid = pid }, err)
		       : 0;
}

static int search(struct kp_discovery *lookout, struct kp_error *err)
{
	if (!kp_target_needs_scan(lookout->members->target))
		return 0;
	return kp_process_scan_continue(&lookout->scan, UINT64_MAX, adopt_if_wanted,
					lookout->members, err) < 0
		       ? -1
		       : 0;
}

int kp_discovery_start(struct kp_discovery *lookout, struct kp_error *err)
{
	struct kp_probed_processes *members = lookout->members;
	const struct kp_target *target = members->target;
	if (target->command) {
		bool held = kp_exec_tracer_seize(&members->warden, target->command, true) == 0;
		if (!kp_probed_processes_add(members, target->command, true, held))
			return kp_no_memory(err);
	}
	KP_EACH(pid, &target->pids) {
		if (adopt(members, (struct kp_pending_process){ *pid, true, true }, err))
			return -1;
	}
	return search(lookout, err);
}

void kp_discovery_deinit(struct kp_discovery *lookout)
{
	kp_vec_deinit(&lookout->suspects);
	kp_vec_deinit(&lookout->stale);
	kp_process_scan_deinit(&lookout->scan);
}

static bool notice_stranger(struct kp_discovery *lookout, const struct kp_record *record)
{
	const struct kp_probed_processes *members = lookout->members;
	const struct kp_target *target = members->target;
	struct kp_pending_process suspect = { .pid = (pid_t)record->pid };
	if (record->kind == KP_RECORD_FORK) {
		const struct kp_probed_process *parent = kp_probed_processes_find_at(
			members, (pid_t)record->fork.parent_pid, record->time);
		if (!parent || (parent->held && members->warden.pid))
			return true;
		suspect = (struct kp_pending_process){ suspect.pid, true, parent->by_descent };
	} else if (record->kind == KP_RECORD_COMM) {
		bool named = kp_target_has_name(target, record->comm.text);
		if (!named && kp_target_is_selective(target))
			return true;
		suspect.certain = named && !target->cgroup;
	} else {
		return true;
	}
	return kp_vec_push(&lookout->suspects, suspect);
}

int kp_discovery_on_record(struct kp_discovery *lookout, const struct kp_record *record,
			   struct kp_error *err)
{
	struct kp_probed_processes *members = lookout->members;
	bool is_exec = record->kind == KP_RECORD_COMM && record->comm.exec;
	struct kp_probed_process *process =
		kp_probed_processes_find_at(members, (pid_t)record->pid, record->time);
	if (!process)
		return record->pid != record->tid || notice_stranger(lookout, record)
			       ? 0
			       : kp_no_memory(err);
	if (is_exec && !process->held)
		kp_probed_processes_begin_program(members, process);
	bool is_news = record->kind == KP_RECORD_MMAP && record->time > process->looked_at &&
		       (record->mmap.file.inode || record->mmap.file.build_id.size);
	if (!is_news || process->mapped_since)
		return 0;
	process->mapped_since = record->time;
	if (process->held)
		return 0;
	if (process->ended_at)
		kp_probed_processes_mark_late(members, process);
	return kp_vec_push(&lookout->stale, process->pid) ? 0 : kp_no_memory(err);
}

int kp_discovery_attach_pending(struct kp_discovery *lookout, struct kp_error *err)
{
	struct kp_probed_processes *members = lookout->members;
	KP_EACH(suspect, &lookout->suspects) {
		if (adopt(members, *suspect, err))
			return -1;
	}
	KP_EACH(pid, &lookout->stale) {
		struct kp_probed_process *process = kp_probed_processes_find(members, *pid);
		if (process && kp_probed_processes_update(members, process, false, err))
			return -1;
	}
	lookout->suspects.count = lookout->stale.count = 0;
	return 0;
}

/* A pass over the processes, which the first failure ends. */
struct round {
	struct kp_probed_processes *members;
	struct kp_error *err;
	int status;
	kp_pids forgotten;
};

static void review(void *value, void *context)
{
	struct round *round = context;
	struct kp_probed_processes *members = round->members;
	struct kp_probed_process *process = value;
	struct kp_proc_stat stat;
	uint64_t now = kp_now();
	if (process->ended_at) {
		if (now > process->ended_at + lingering)
			(void)kp_vec_push(&round->forgotten, process->pid);
		return;
	}
	process->held &= members->warden.pid != 0;
	if ((members->target->cgroup && kp_probed_processes_has_left(members, process)) ||
	    (!process->held && (!kp_proc_read_stat(process->pid, &stat) || stat.ended)))
		kp_probed_processes_remove(members, process);
	else if (!round->status && process->mapped_since && now > process->mapped_since + grace)
		round->status = kp_probed_processes_update(members, process, false, round->err);
}

int kp_discovery_rescan(struct kp_discovery *lookout, struct kp_error *err)
{
	struct kp_probed_processes *members = lookout->members;
	struct round round = { .members = members, .err = err };
	kp_idmap_each(members->processes, review, &round);
	KP_EACH(pid, &round.forgotten)
		kp_idmap_remove(members->processes, (uint64_t)*pid);
	kp_vec_deinit(&round.forgotten);
	return round.status ?: search(lookout, err);
}

void kp_discovery_finish(const struct kp_discovery *lookout)
{
	struct kp_probe_stats *probing = &lookout->members->probing;
	KP_EACH(suspect, &lookout->suspects) {
		probing->late_processes += suspect->certain;
		probing->late_threads += suspect->certain;
	}
}
