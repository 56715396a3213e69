/* on_stop.c - attach probes to a process while the exec tracer has it stopped.
 *
 * It stops after fork, after exec, and at the loader probe, which fires when the dynamic linker has
 * mapped libraries. The new code has not run yet, so no call is missed.
 */
#include <sys/syscall.h>

#include "base/file.h"
#include "base/macros.h"
#include "session/probes/process_table.h"

/* So that a flood of forks cannot keep kprof from draining the ring buffers. */
enum {
	MAX_STOPS_AT_ONCE = 64
};

static struct kp_probed_process *add_child(struct kp_process_table *table, pid_t pid)
{
	const struct kp_target *target = table->target;
	struct kp_proc_stat stat;
	const struct kp_probed_process *parent =
		kp_proc_read_stat(pid, &stat) ? kp_process_table_find(table, stat.parent) : NULL;
	bool by_descent = parent ? parent->by_descent : target->command || target->pids.count;
	return kp_process_table_add(table, pid, by_descent, true);
}

/* True if only this thread is exiting: exit(2), not exit_group(2). */
static bool is_thread_exit(pid_t tid)
{
	KP_AUTO_FREE char *call = kp_read_text("/proc/%d/syscall", tid);
	return call && strtol(call, NULL, 10) == SYS_exit;
}

static int handle_stop(struct kp_process_table *table, const struct kp_stop_event *stop,
		       enum kp_resume_action *action, struct kp_error *err)
{
	struct kp_probed_process *process =
		kp_process_table_find(table, stop->tid)
			?: kp_process_table_find(table, kp_proc_tgid(stop->tid));
	if (!process && stop->kind == KP_STOP_FORK) {
		process = add_child(table, stop->tid);
		return process ? kp_process_table_update(table, process, true, err)
			       : kp_no_memory(err);
	}
	if (process && stop->kind == KP_STOP_EXEC && kp_process_table_has_left(table, process))
		kp_process_table_remove(table, KP_TAKE(process));
	if (!process) {
		*action = KP_RESUME_DETACH;
		return 0;
	}

	switch (stop->kind) {
	case KP_STOP_EXEC:
		/* Only the thread that called exec is left, and it has become the leader. */
		if (process->owner != process->pid || stop->detail != (uint64_t)process->pid)
			kp_probed_process_detach(process, true);
		process->owner = process->pid;
		kp_process_table_on_exec(table, process);
		return kp_process_table_update(table, process, true, err);
	case KP_STOP_LOADER:
		/* Outside the loader, the signal was blocked until now or is the program's own. */
		if (!kp_probed_process_in_loader(process, stop->detail))
			*action = KP_RESUME_WITH_SIGNAL;
		return kp_process_table_update(table, process, *action == KP_RESUME_CONTINUE, err);
	case KP_STOP_EXITING:
		if (stop->tid == process->owner && is_thread_exit(stop->tid))
			kp_process_table_move_owner(table, process);
		return kp_process_table_update(table, process, false, err);
	default:
		return 0;
	}
}

int kp_process_table_handle_stops(struct kp_process_table *table, struct kp_error *err)
{
	struct kp_stop_event stop;
	for (int i = 0; i < MAX_STOPS_AT_ONCE && kp_exec_tracer_next(&table->tracer, &stop); i++) {
		if (stop.kind == KP_STOP_EXITED) {
			kp_process_table_remove(table, kp_process_table_find(table, stop.tid));
			continue;
		}
		enum kp_resume_action action = KP_RESUME_CONTINUE;
		if (handle_stop(table, &stop, &action, err))
			return -1;
		kp_exec_tracer_resume(&table->tracer, stop.tid, action);
		table->stats.stopped += table->armed ? kp_sub_sat(kp_now(), stop.time) : 0;
	}
	return 0;
}
