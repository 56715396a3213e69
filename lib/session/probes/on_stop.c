#include "session/probes/on_stop.h"

#include <sys/syscall.h>

#include "base/file.h"
#include "base/macros.h"

/* So that a storm of forks cannot keep the rings from being drained. */
enum {
	MOST_NOTICES_AT_ONCE = 64
};

static struct kp_probed *add_newborn(struct kp_members *members, pid_t pid)
{
	const struct kp_target *target = members->target;
	struct kp_proc_stat stat;
	const struct kp_probed *parent =
		kp_proc_read_stat(pid, &stat) ? kp_members_find(members, stat.parent) : NULL;
	return kp_members_add(members, pid,
			      parent ? parent->by_descent : target->command || target->pids.count,
			      true);
}

/* As against ending with the whole process. */
static bool is_ending_alone(pid_t tid)
{
	KP_AUTO_FREE char *call = kp_read_text("/proc/%d/syscall", tid);
	return call && strtol(call, NULL, 10) == SYS_exit;
}

static int attend(struct kp_members *members, const struct kp_notice *notice,
		  enum kp_verdict *verdict, struct kp_error *err)
{
	struct kp_probed *process =
		kp_members_find(members, notice->tid)
			?: kp_members_find(members, kp_proc_leader(notice->tid));
	if (!process && notice->kind == KP_NOTICE_BORN) {
		process = add_newborn(members, notice->tid);
		return process ? kp_members_update(members, process, true, err) : kp_no_memory(err);
	}
	if (process && notice->kind == KP_NOTICE_EXEC && kp_members_has_left(members, process))
		kp_members_retire(members, KP_TAKE(process));
	if (!process) {
		*verdict = KP_VERDICT_LET_GO;
		return 0;
	}

	switch (notice->kind) {
	case KP_NOTICE_EXEC:
		/* The thread that ran the program is the only one left, and is now the first. */
		if (process->anchor != process->pid || notice->detail != (uint64_t)process->pid)
			kp_probed_strip(process, true);
		process->anchor = process->pid;
		kp_members_begin_program(members, process);
		return kp_members_update(members, process, true, err);
	case KP_NOTICE_BELL:
		/* Anywhere else it was blocked when it came, or is the program's own. */
		if (!kp_probed_is_loading(process, notice->detail))
			*verdict = KP_VERDICT_DELIVER;
		return kp_members_update(members, process, *verdict == KP_VERDICT_RESUME, err);
	case KP_NOTICE_LEAVING:
		if (notice->tid == process->anchor && is_ending_alone(notice->tid))
			kp_members_move_anchor(members, process);
		return kp_members_update(members, process, false, err);
	default:
		return 0;
	}
}

int kp_attend_to_holds(struct kp_members *members, struct kp_error *err)
{
	struct kp_notice notice;
	for (int i = 0; i < MOST_NOTICES_AT_ONCE && kp_warden_next(&members->warden, &notice);
	     i++) {
		if (notice.kind == KP_NOTICE_ENDED) {
			kp_members_retire(members, kp_members_find(members, notice.tid));
			continue;
		}
		enum kp_verdict verdict = KP_VERDICT_RESUME;
		if (attend(members, &notice, &verdict, err))
			return -1;
		kp_warden_rule(&members->warden, notice.tid, verdict);
		members->probing.held += members->armed ? kp_excess(kp_now(), notice.time) : 0;
	}
	return 0;
}
