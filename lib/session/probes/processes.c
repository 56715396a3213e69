#include "session/probes/processes.h"

#include "base/macros.h"

int kp_probed_processes_init(struct kp_probed_processes *members, const struct kp_request *request,
			     const struct kp_plan *plan, struct kp_machine *space,
			     struct kp_strings *strings, struct kp_error *err)
{
	members->target = &request->target;
	members->space = space;
	members->processes = kp_idmap_create(sizeof(struct kp_probed_process));
	if (!members->processes)
		return kp_no_memory(err);
	members->uprobes =
		kp_uprobes_create(request->sampling.event_count, kp_plan_probe_room(plan), err);
	if (!members->uprobes || kp_point_cache_init(&members->spotter, request, strings, err))
		return -1;
	return kp_exec_tracer_start(&members->warden, err);
}

void kp_probed_processes_deinit(struct kp_probed_processes *members)
{
	kp_probed_processes_release(members);
	kp_idmap_destroy(KP_TAKE(members->processes));
	kp_point_cache_deinit(&members->spotter);
	kp_uprobes_destroy(KP_TAKE(members->uprobes));
}

struct kp_probed_process *kp_probed_processes_find_at(const struct kp_probed_processes *members,
						      pid_t pid, uint64_t time)
{
	struct kp_probed_process *process = kp_idmap_find(members->processes, (uint64_t)pid);
	return process && (!process->ended_at || time <= process->ended_at) ? process : NULL;
}

struct kp_probed_process *kp_probed_processes_find(const struct kp_probed_processes *members,
						   pid_t pid)
{
	return kp_probed_processes_find_at(members, pid, UINT64_MAX);
}

struct kp_probed_process *kp_probed_processes_add(struct kp_probed_processes *members, pid_t pid,
						  bool by_descent, bool held)
{
	struct kp_probed_process *process = kp_idmap_insert(members->processes, (uint64_t)pid);
	if (process)
		*process = (struct kp_probed_process){
			.pid = pid, .anchor = pid, .by_descent = by_descent, .held = held
		};
	return process;
}

void kp_probed_processes_mark_late(struct kp_probed_processes *members,
				   struct kp_probed_process *process)
{
	if (process->late || !members->armed)
		return;
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(process->pid, &tids);
	process->late = true;
	members->probing.late_processes++;
	members->probing.late_threads += KP_MAX(tids.count, (size_t)1);
}

int kp_probed_processes_update(struct kp_probed_processes *members,
			       struct kp_probed_process *process, bool in_time,
			       struct kp_error *err)
{
	/* Until it runs its program, the command is a copy of kprof. */
	if (!members->armed ||
	    (process->pid == members->target->command && !members->command_started))
		return 0;
	int given = kp_probed_process_update(process, &members->spotter, members->uprobes);
	if (given < 0)
		return kp_no_memory(err);
	if (given && !in_time)
		kp_probed_processes_mark_late(members, process);
	return kp_point_cache_check(&members->spotter, err);
}

/* A pass over the processes, which the first failure ends. */
struct arming {
	struct kp_probed_processes *members;
	struct kp_error *err;
	int status;
};

static void arm(void *value, void *context)
{
	struct arming *arming = context;
	struct kp_probed_process *process = value;
	if (!arming->status && !process->ended_at)
		arming->status =
			kp_probed_processes_update(arming->members, process, true, arming->err);
}

int kp_probed_processes_arm(struct kp_probed_processes *members, struct kp_error *err)
{
	struct arming arming = { .members = members, .err = err };
	members->armed = true;
	kp_idmap_each(members->processes, arm, &arming);
	return arming.status;
}

void kp_probed_processes_begin_program(struct kp_probed_processes *members,
				       struct kp_probed_process *process)
{
	members->command_started |= process->pid == members->target->command;
	kp_probed_process_exec(process);
}

bool kp_probed_processes_move_anchor(struct kp_probed_processes *members,
				     struct kp_probed_process *process)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(process->pid, &tids);
	KP_EACH(tid, &tids) {
		KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps = { 0 };
		if (*tid == process->anchor || !kp_proc_maps_init(&maps, process->pid, *tid))
			continue;
		kp_exec_tracer_watch_all_exits(&members->warden);
		kp_probed_process_detach(process, true);
		process->anchor = *tid;
		return true;
	}
	return false;
}

bool kp_probed_processes_has_left(const struct kp_probed_processes *members,
				  const struct kp_probed_process *process)
{
	return !process->by_descent && !kp_machine_wants(members->space, process->pid);
}

void kp_probed_processes_remove(struct kp_probed_processes *members,
				struct kp_probed_process *process)
{
	if (!process || process->ended_at)
		return;
	if (process->mapped_since && !process->held)
		kp_probed_processes_mark_late(members, process);
	kp_probed_process_detach(process, false);
	process->ended_at = kp_now();
}

static void retire(void *process, void *members)
{
	kp_probed_processes_remove(members, process);
}

void kp_probed_processes_remove_all(struct kp_probed_processes *members)
{
	kp_idmap_each(members->processes, retire, members);
}

static void strip(void *process, void *unused)
{
	(void)unused;
	kp_probed_process_detach(process, false);
}

/* A bell that rings after the warden has gone sends a signal that nobody takes back. */
static void silence(void *value, void *unused)
{
	(void)unused;
	KP_EACH(file, &((struct kp_probed_process *)value)->files) {
		if (file->has_bell)
			kp_links_close(&file->links);
	}
}

void kp_probed_processes_release(struct kp_probed_processes *members)
{
	if (!members->processes)
		return;
	kp_idmap_each(members->processes, silence, NULL);
	/* Whenever the warden is at work, some thread is waiting for it. */
	members->probing.stopped += kp_exec_tracer_cpu_time(&members->warden);
	kp_exec_tracer_stop(&members->warden);
	kp_idmap_each(members->processes, strip, NULL);
}
