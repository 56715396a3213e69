#include "session/probes/on_stop.h"

#include <sys/syscall.h>

#include "base/file.h"
#include "base/macros.h"

/* So that a storm of forks cannot keep the rings from being drained. */
enum {
	MOST_NOTICES_AT_ONCE = 64
};

static struct kp_probed_process *add_newborn(struct kp_probed_processes *members, pid_t pid)
{
	const struct kp_target *target = members->target;
	struct kp_proc_stat stat;
	const struct kp_probed_process *parent =
		kp_proc_read_stat(pid, &stat) ? kp_probed_processes_find(members, stat.parent)
					      : NULL;
	return kp_probed_processes_add(
		members, pid, parent ? parent->by_descent : target->command || target->pids.count,
		true);
}

/* As against ending with the whole process. */
static bool is_ending_alone(pid_t tid)
{
	KP_AUTO_FREE char *call = kp_read_text("/proc/%d/syscall", tid);
	return call && strtol(call, NULL, 10) == SYS_exit;
}

static int attend(struct kp_probed_processes *members, const struct kp_stop_event *notice,
		  enum kp_resume_action *verdict, struct kp_error *err)
{
	struct kp_probed_process *process =
		kp_probed_processes_find(members, notice->tid)
			?: kp_probed_processes_find(members, kp_proc_leader(notice->tid));
	if (!process && notice->kind == KP_STOP_FORK) {
		process = add_newborn(members, notice->tid);
		return process ? kp_probed_processes_update(members, process, true, err)
			       : kp_no_memory(err);
	}
	if (process && notice->kind == KP_STOP_EXEC &&
	    kp_probed_processes_has_left(members, process))
		kp_probed_processes_remove(members, KP_TAKE(process));
	if (!process) {
		*verdict = KP_RESUME_DETACH;
		return 0;
	}

	switch (notice->kind) {
	case KP_STOP_EXEC:
		/* The thread that ran the program is the only one left, and is now the first. */
		if (process->anchor != process->pid || notice->detail != (uint64_t)process->pid)
			kp_probed_process_detach(process, true);
		process->anchor = process->pid;
		kp_probed_processes_begin_program(members, process);
		return kp_probed_processes_update(members, process, true, err);
	case KP_STOP_LOADER:
		/* Anywhere else it was blocked when it came, or is the program's own. */
		if (!kp_probed_process_in_loader(process, notice->detail))
			*verdict = KP_RESUME_WITH_SIGNAL;
		return kp_probed_processes_update(members, process, *verdict == KP_RESUME_CONTINUE,
						  err);
	case KP_STOP_EXITING:
		if (notice->tid == process->anchor && is_ending_alone(notice->tid))
			kp_probed_processes_move_anchor(members, process);
		return kp_probed_processes_update(members, process, false, err);
	default:
		return 0;
	}
}

int kp_handle_stops(struct kp_probed_processes *members, struct kp_error *err)
{
	struct kp_stop_event notice;
	for (int i = 0; i < MOST_NOTICES_AT_ONCE && kp_exec_tracer_next(&members->warden, &notice);
	     i++) {
		if (notice.kind == KP_STOP_EXITED) {
			kp_probed_processes_remove(members,
						   kp_probed_processes_find(members, notice.tid));
			continue;
		}
		enum kp_resume_action verdict = KP_RESUME_CONTINUE;
		if (attend(members, &notice, &verdict, err))
			return -1;
		kp_exec_tracer_resume(&members->warden, notice.tid, verdict);
		members->probing.stopped += members->armed ? kp_sub_sat(kp_now(), notice.time) : 0;
	}
	return 0;
}
