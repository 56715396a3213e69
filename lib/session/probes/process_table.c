#include "session/probes/process_table.h"

#include "base/macros.h"

int kp_process_table_init(struct kp_process_table *table, const struct kp_request *request,
			  const struct kp_plan *plan, struct kp_machine *machine,
			  struct kp_strings *strings, struct kp_error *err)
{
	table->target = &request->target;
	table->machine = machine;
	table->by_pid = kp_idmap_create(sizeof(struct kp_probed_process));
	if (!table->by_pid)
		return kp_no_memory(err);
	table->uprobes =
		kp_uprobes_create(request->sampling.event_count, kp_plan_probe_capacity(plan), err);
	if (!table->uprobes || kp_point_cache_init(&table->cache, request, strings, err))
		return -1;
	return kp_exec_tracer_start(&table->tracer, err);
}

void kp_process_table_deinit(struct kp_process_table *table)
{
	kp_process_table_release(table);
	kp_idmap_destroy(KP_TAKE(table->by_pid));
	kp_point_cache_deinit(&table->cache);
	kp_uprobes_destroy(KP_TAKE(table->uprobes));
}

struct kp_probed_process *kp_process_table_find_at(const struct kp_process_table *table, pid_t pid,
						   uint64_t time)
{
	struct kp_probed_process *process = kp_idmap_find(table->by_pid, (uint64_t)pid);
	return process && (!process->ended_at || time <= process->ended_at) ? process : NULL;
}

struct kp_probed_process *kp_process_table_find(const struct kp_process_table *table, pid_t pid)
{
	return kp_process_table_find_at(table, pid, UINT64_MAX);
}

struct kp_probed_process *kp_process_table_add(struct kp_process_table *table, pid_t pid,
					       bool by_descent, bool traced)
{
	struct kp_probed_process *process = kp_idmap_insert(table->by_pid, (uint64_t)pid);
	if (process)
		*process = (struct kp_probed_process){
			.pid = pid, .owner = pid, .by_descent = by_descent, .traced = traced
		};
	return process;
}

void kp_process_table_mark_late(struct kp_process_table *table, struct kp_probed_process *process)
{
	if (process->late || !table->armed)
		return;
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(process->pid, &tids);
	process->late = true;
	table->stats.late_processes++;
	table->stats.late_threads += KP_MAX(tids.count, (size_t)1);
}

int kp_process_table_update(struct kp_process_table *table, struct kp_probed_process *process,
			    bool in_time, struct kp_error *err)
{
	/* Until its exec, the command is a copy of kprof. */
	if (!table->armed || (process->pid == table->target->command && !table->command_started))
		return 0;
	int probed_files = kp_probed_process_update(process, &table->cache, table->uprobes);
	if (probed_files < 0)
		return kp_no_memory(err);
	if (probed_files && !in_time)
		kp_process_table_mark_late(table, process);
	return kp_point_cache_check(&table->cache, err);
}

/* A pass over all processes, which stops at the first failure. */
struct pass {
	struct kp_process_table *table;
	struct kp_error *err;
	int status;
};

static void arm_process(void *value, void *context)
{
	struct pass *pass = context;
	struct kp_probed_process *process = value;
	if (!pass->status && !process->ended_at)
		pass->status = kp_process_table_update(pass->table, process, true, pass->err);
}

int kp_process_table_arm(struct kp_process_table *table, struct kp_error *err)
{
	struct pass pass = { .table = table, .err = err };
	table->armed = true;
	kp_idmap_each(table->by_pid, arm_process, &pass);
	return pass.status;
}

void kp_process_table_on_exec(struct kp_process_table *table, struct kp_probed_process *process)
{
	table->command_started |= process->pid == table->target->command;
	kp_probed_process_exec(process);
}

bool kp_process_table_move_owner(struct kp_process_table *table, struct kp_probed_process *process)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	kp_proc_list_threads(process->pid, &tids);
	KP_EACH(tid, &tids) {
		KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps = { 0 };
		if (*tid == process->owner || !kp_proc_maps_init(&maps, process->pid, *tid))
			continue;
		kp_exec_tracer_watch_all_exits(&table->tracer);
		kp_probed_process_detach(process, true);
		process->owner = *tid;
		return true;
	}
	return false;
}

bool kp_process_table_has_left(const struct kp_process_table *table,
			       const struct kp_probed_process *process)
{
	return !process->by_descent && !kp_machine_wants(table->machine, process->pid);
}

void kp_process_table_remove(struct kp_process_table *table, struct kp_probed_process *process)
{
	if (!process || process->ended_at)
		return;
	if (process->mapped_since && !process->traced)
		kp_process_table_mark_late(table, process);
	kp_probed_process_detach(process, false);
	process->ended_at = kp_now();
}

static void remove_process(void *process, void *table)
{
	kp_process_table_remove(table, process);
}

void kp_process_table_remove_all(struct kp_process_table *table)
{
	kp_idmap_each(table->by_pid, remove_process, table);
}

static void detach_probes(void *process, void *unused)
{
	(void)unused;
	kp_probed_process_detach(process, false);
}

/* Without the exec tracer, the signal from a loader probe would reach the process. */
static void detach_loader_probes(void *value, void *unused)
{
	(void)unused;
	KP_EACH(file, &((struct kp_probed_process *)value)->files) {
		if (file->has_loader_probe)
			kp_links_close(&file->links);
	}
}

void kp_process_table_release(struct kp_process_table *table)
{
	if (!table->by_pid)
		return;
	kp_idmap_each(table->by_pid, detach_loader_probes, NULL);
	/* Whenever the exec tracer runs, a tracee is waiting for it. */
	table->stats.stopped += kp_exec_tracer_cpu_time(&table->tracer);
	kp_exec_tracer_stop(&table->tracer);
	kp_idmap_each(table->by_pid, detach_probes, NULL);
}
