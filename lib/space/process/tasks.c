#include "space/process/tasks.h"

#include "base/clock.h"
#include "base/containers/idmap.h"
#include "base/text.h"
#include "space/files/classify.h"

/* A thread runs on in the kernel after its exit record, and is still sampled there. */
static const uint64_t keep_exited = KP_SECOND;

/* The mappings of one process are read from /proc at most this often. */
static const uint64_t reread_interval = 100 * KP_MILLISECOND;

enum {
	MAX_UNSEEN_ANCESTORS = 32,
	KTHREADD_PID = 2,
};

struct thread_exit {
	uint32_t tid;
	uint64_t time;
};

struct kp_tasks {
	const struct kp_target *target;
	struct kp_mapped_files *files;
	struct kp_catalog *catalog;
	struct kp_idmap *processes;   /* pointers, by pid */
	struct kp_idmap *threads;     /* by tid */
	struct kp_idmap *last_exited; /* a tid, by CPU */
	struct kp_task_names process_names, thread_names;
	KP_VEC(struct thread_exit) exits;
	struct kp_mapping classified; /* the last result of kp_tasks_find_mapping() */
	uint64_t started;             /* on CLOCK_BOOTTIME */
	uint32_t losses;
	bool live, follows_all, command_started, found_name;
};

struct kp_tasks *kp_tasks_create(const struct kp_target *target, struct kp_mapped_files *files,
				 struct kp_catalog *catalog)
{
	struct kp_tasks *tasks = malloc(sizeof *tasks);
	if (!tasks)
		return NULL;
	*tasks = (struct kp_tasks){
		.target = target,
		.files = files,
		.catalog = catalog,
		.processes = kp_idmap_create(sizeof(struct kp_live_process *)),
		.threads = kp_idmap_create(sizeof(struct kp_live_thread)),
		.last_exited = kp_idmap_create(sizeof(uint32_t)),
		.process_names = kp_task_names_make(&catalog->processes),
		.thread_names = kp_task_names_make(&catalog->threads),
		.started = kp_clock_read(CLOCK_BOOTTIME),
		.live = kp_mapped_files_are_live(files),
	};
	if (tasks->processes && tasks->threads && tasks->last_exited)
		return tasks;
	kp_tasks_destroy(tasks);
	return NULL;
}

static struct kp_live_process *find_process(const struct kp_tasks *tasks, uint32_t pid)
{
	struct kp_live_process **found = kp_idmap_find(tasks->processes, pid);
	return found ? *found : NULL;
}

/* Threads hold the references to a process. Its pid may already belong to a new process. */
static void release_process(void *value, void *context)
{
	struct kp_tasks *tasks = context;
	struct kp_live_process *process = KP_TAKE(((struct kp_live_thread *)value)->process);
	if (!process || --process->threads)
		return;
	if (find_process(tasks, process->pid) == process)
		kp_idmap_remove(tasks->processes, process->pid);
	kp_maps_release(process->maps);
	free(process);
}

void kp_tasks_destroy(struct kp_tasks *tasks)
{
	if (!tasks)
		return;
	if (tasks->threads)
		kp_idmap_each(tasks->threads, release_process, tasks);
	kp_idmap_destroy(tasks->processes);
	kp_idmap_destroy(tasks->threads);
	kp_idmap_destroy(tasks->last_exited);
	kp_task_names_clear(&tasks->process_names);
	kp_task_names_clear(&tasks->thread_names);
	kp_vec_deinit(&tasks->exits);
	free(tasks);
}

bool kp_tasks_in_target(const struct kp_tasks *tasks, const struct kp_live_process *process)
{
	return process->descendant || process->name_matched ||
	       !kp_target_is_selective(tasks->target);
}

static void forget_module(const struct kp_mapping *mapping, void *unused)
{
	(void)unused;
	kp_mapped_file_forget_module(mapping->file);
}

static void forget_entries(void *value, void *unused)
{
	(void)unused;
	struct kp_live_thread *thread = value;
	struct kp_live_process *process = thread->process;
	kp_task_name_forget(&thread->name);
	kp_task_name_forget(&process->name);
	process->jit_module = process->cgroup = KP_NONE;
	process->cgroup_known = process->command_known = false;
	kp_maps_each(process->maps, forget_module, NULL);
}

void kp_tasks_forget_entries(struct kp_tasks *tasks)
{
	kp_idmap_each(tasks->threads, forget_entries, NULL);
	kp_task_names_clear(&tasks->process_names);
	kp_task_names_clear(&tasks->thread_names);
}

void kp_tasks_find_entries(struct kp_tasks *tasks, struct kp_live_thread *thread, uint64_t time,
			   uint32_t *process_entry, uint32_t *thread_entry)
{
	struct kp_live_process *process = thread->process;
	*process_entry =
		kp_task_names_entry(&tasks->process_names, &process->name, process->pid, time);
	*thread_entry = kp_task_names_entry(&tasks->thread_names, &thread->name, thread->tid, time);
}

bool kp_tasks_names_are_full(const struct kp_tasks *tasks)
{
	return kp_task_names_are_full(&tasks->process_names) ||
	       kp_task_names_are_full(&tasks->thread_names);
}

void kp_tasks_follow_all(struct kp_tasks *tasks)
{
	tasks->follows_all = true;
}

static bool is_followed(const struct kp_tasks *tasks, const struct kp_live_process *process)
{
	return tasks->follows_all || kp_tasks_in_target(tasks, process);
}

bool kp_tasks_found_name(const struct kp_tasks *tasks)
{
	return tasks->found_name;
}

static void match_name(struct kp_tasks *tasks, struct kp_live_process *process)
{
	if (process->pid && kp_target_has_name(tasks->target, process->name.text))
		process->name_matched = tasks->found_name = true;
}

static void rename_thread(struct kp_tasks *tasks, struct kp_live_thread *thread, const char *name,
			  uint64_t time)
{
	thread->losses_seen = tasks->losses;
	kp_task_names_rename(&tasks->thread_names, &thread->name, name, time);
	if (thread->tid != thread->process->pid)
		return;
	kp_task_names_rename(&tasks->process_names, &thread->process->name, name, time);
	match_name(tasks, thread->process);
}

/* Adds a thread, replacing any with the same tid. */
static struct kp_live_thread *add_thread(struct kp_tasks *tasks, struct kp_live_process *process,
					 uint32_t tid, struct kp_task_name name)
{
	struct kp_live_thread *thread = kp_idmap_insert(tasks->threads, tid);
	if (!thread)
		return NULL;
	process->threads++;
	release_process(thread, tasks);
	*thread = (struct kp_live_thread){
		.tid = tid, .name = name, .process = process, .losses_seen = tasks->losses
	};
	return thread;
}

/* Adds a process and its leader, replacing any with the same pid. */
static struct kp_live_process *add_process(struct kp_tasks *tasks, uint32_t pid,
					   struct kp_task_name name)
{
	KP_AUTO_FREE struct kp_live_process *process = malloc(sizeof *process);
	if (!process)
		return NULL;
	*process = (struct kp_live_process){ .pid = pid,
					     .losses_seen = tasks->losses,
					     .name = name,
					     .jit_module = KP_NONE,
					     .cgroup = KP_NONE };
	if (!add_thread(tasks, process, pid, name))
		return NULL;
	match_name(tasks, process);
	struct kp_live_process *owned_by_thread = KP_TAKE(process);
	struct kp_live_process **slot = kp_idmap_insert(tasks->processes, pid);
	if (slot)
		*slot = owned_by_thread;
	return slot ? *slot : NULL;
}

static bool started_during_run(const struct kp_tasks *tasks, const struct kp_proc_stat *stat)
{
	return stat->started + kp_proc_tick() > tasks->started;
}

/* For a process whose fork was not seen: searches /proc for an ancestor that is in the table. */
static bool is_descendant(const struct kp_tasks *tasks, pid_t pid, struct kp_proc_stat stat)
{
	if (kp_target_has_pid(tasks->target, pid) || kp_target_has_child(tasks->target, pid))
		return true;
	for (int step = 0;
	     step < MAX_UNSEEN_ANCESTORS && tasks->losses && started_during_run(tasks, &stat);
	     step++) {
		const struct kp_live_process *parent = find_process(tasks, (uint32_t)stat.parent);
		if (parent)
			return parent->descendant;
		if (!kp_proc_read_stat(stat.parent, &stat))
			break;
	}
	return false;
}

static struct kp_live_process *get_process(struct kp_tasks *tasks, uint32_t pid)
{
	struct kp_live_process *process = find_process(tasks, pid);
	if (process)
		return process;
	struct kp_proc_stat stat;
	bool alive =
		tasks->live && pid && pid != KP_DYING_TASK && kp_proc_read_stat((pid_t)pid, &stat);
	const char *name = alive ? stat.name : pid ? KP_UNKNOWN : "[other namespaces]";
	process = add_process(tasks, pid, kp_task_name_make(name, 0));
	if (!process)
		return NULL;
	process->is_kernel_thread = alive && stat.is_kernel_thread;
	process->descendant = alive && is_descendant(tasks, (pid_t)pid, stat);
	process->fork_lost = tasks->losses && pid && (!alive || started_during_run(tasks, &stat));
	return process;
}

static struct kp_live_thread *get_thread(struct kp_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct kp_live_thread *thread = kp_idmap_find(tasks->threads, tid);
	if (thread && thread->process->pid == pid)
		return thread;
	struct kp_live_process *process = get_process(tasks, pid);
	if (!process)
		return NULL;
	thread = kp_idmap_find(tasks->threads, tid);
	if (thread && thread->process == process)
		return thread;
	char name[KP_NAME_SIZE] = KP_UNKNOWN;
	if (tasks->live)
		kp_proc_read_comm((pid_t)pid, (pid_t)tid, name);
	return add_thread(tasks, process, tid, kp_task_name_make(name, 0));
}

static bool add_mapping(struct kp_tasks *tasks, const struct kp_live_thread *thread,
			const struct kp_mmap_event *map, uint64_t time)
{
	struct kp_mapping mapping;
	if (!kp_mapped_files_resolve(tasks->files, map, (pid_t)thread->tid, time, &mapping))
		return false;
	/* For the whole system this would open thousands of files that never get a hit. */
	if (kp_target_is_selective(tasks->target) && kp_tasks_in_target(tasks, thread->process))
		kp_mapped_files_open_early(&mapping, (pid_t)thread->tid);
	return kp_maps_add(&thread->process->maps, mapping);
}

/* Rereads the mappings from /proc: all, or only the one that contains the address *only. A process
 * that has exited keeps its old mappings. */
static bool read_maps(struct kp_tasks *tasks, const struct kp_live_thread *thread,
		      const uint64_t *only)
{
	struct kp_live_process *process = thread->process;
	process->maps_read_at = kp_now();
	KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps;
	if (!kp_proc_maps_init(&maps, (pid_t)process->pid, (pid_t)thread->tid))
		return true;

	struct kp_maps *old = only ? NULL : KP_TAKE(process->maps); /* keeps its files open */
	bool ok = true;
	for (struct kp_mmap_event map; ok && kp_proc_maps_next(&maps, &map);) {
		if (!only || (*only >= map.start && *only < map.end))
			ok = add_mapping(tasks, thread, &map, kp_now());
	}
	kp_maps_release(old);
	process->maps_complete |= !only;
	return ok;
}

bool kp_tasks_scan(struct kp_tasks *tasks, pid_t pid)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	const struct kp_live_process *process = get_process(tasks, (uint32_t)pid);
	if (!process)
		return false;
	if (is_followed(tasks, process) && process->is_kernel_thread)
		return get_thread(tasks, (uint32_t)pid, (uint32_t)pid);
	if (!is_followed(tasks, process) || !kp_proc_list_threads(pid, &tids))
		return true;
	KP_EACH(tid, &tids) {
		const struct kp_live_thread *thread =
			get_thread(tasks, (uint32_t)pid, (uint32_t)*tid);
		if (!thread || (!thread->process->maps_complete && !read_maps(tasks, thread, NULL)))
			return false;
	}
	return true;
}

/* A child has its parent's name, except for a kernel thread: recent kernels name that during
 * the fork, and no record gives the name. */
static void name_child(const struct kp_tasks *tasks, const struct kp_record *fork,
		       const struct kp_live_thread *parent, char name[KP_NAME_SIZE])
{
	bool is_kernel_thread = parent->tid == KTHREADD_PID && !fork->fork.synthesized &&
				strcmp(parent->name.text, "kthreadd") == 0;
	snprintf(name, KP_NAME_SIZE, "%s",
		 is_kernel_thread ? "[kernel thread]" : parent->name.text);
	if (is_kernel_thread && tasks->live)
		kp_proc_read_comm((pid_t)fork->pid, (pid_t)fork->tid, name);
}

static bool apply_fork(struct kp_tasks *tasks, const struct kp_record *record)
{
	const struct kp_live_thread *found =
		get_thread(tasks, record->fork.parent_pid, record->fork.parent_tid);
	if (!found)
		return false;
	const struct kp_live_thread parent = *found;
	uint64_t born = record->fork.synthesized ? 0 : record->time;
	if (record->pid == record->fork.parent_pid)
		return add_thread(tasks, parent.process, record->tid,
				  kp_task_name_make(parent.name.text, born));

	struct kp_live_process inherited = *parent.process;
	inherited.maps = record->fork.synthesized ? NULL : kp_maps_share(inherited.maps);
	char name[KP_NAME_SIZE];
	name_child(tasks, record, &parent, name);
	struct kp_live_process *child =
		add_process(tasks, record->pid, kp_task_name_make(name, born));
	if (!child) {
		kp_maps_release(inherited.maps);
		return false;
	}
	child->parent = inherited.pid;
	child->cgroup = inherited.cgroup;
	child->maps = inherited.maps;
	child->maps_complete = inherited.maps_complete;
	child->losses_seen = inherited.losses_seen;
	child->descendant = inherited.descendant;
	child->fork_lost = inherited.fork_lost;
	child->name_matched |= inherited.name_matched;
	return true;
}

static bool apply_exec(struct kp_tasks *tasks, const struct kp_record *record)
{
	const struct kp_live_process *old = get_process(tasks, record->pid);
	if (!old)
		return false;
	bool is_command = (pid_t)record->pid == tasks->target->command && !tasks->command_started;
	bool descendant = old->descendant || is_command;
	bool birth_lost = old->fork_lost;
	uint32_t parent = old->parent;
	tasks->command_started |= is_command;

	/* A program that execs itself keeps its catalog entries, and so stays one row, unless the
	 * row has a command line. */
	const struct kp_live_thread *leader = kp_idmap_find(tasks->threads, record->pid);
	uint32_t entry = old->name.first_entry;
	bool same = leader && strcmp(old->name.text, record->comm.text) == 0 &&
		    (entry == KP_NONE || !tasks->catalog->processes.items[entry].command);
	struct kp_task_name name =
		same ? old->name : kp_task_name_make(record->comm.text, record->time);
	struct kp_task_name thread_name = same ? leader->name : name;

	struct kp_live_process *process = add_process(tasks, record->pid, name);
	if (!process)
		return false;
	process->descendant = descendant;
	process->fork_lost = birth_lost;
	process->parent = parent;
	process->maps_complete = true;
	((struct kp_live_thread *)kp_idmap_find(tasks->threads, record->pid))->name = thread_name;
	return true;
}

static void remove_exited(struct kp_tasks *tasks, uint64_t now)
{
	/* Waiting twice as long makes the compaction below rare. */
	if (!tasks->exits.count || tasks->exits.items[0].time + 2 * keep_exited > now)
		return;
	size_t kept = 0;
	KP_EACH(thread_exit, &tasks->exits) {
		struct kp_live_thread *thread = kp_idmap_find(tasks->threads, thread_exit->tid);
		if (thread_exit->time + keep_exited > now) {
			tasks->exits.items[kept++] = *thread_exit;
		} else if (thread && thread->exited_at == thread_exit->time) {
			release_process(thread, tasks);
			kp_idmap_remove(tasks->threads, thread_exit->tid);
		}
	}
	tasks->exits.count = kept;
}

static bool apply_exit(struct kp_tasks *tasks, const struct kp_record *record)
{
	remove_exited(tasks, record->time);
	struct kp_live_thread *thread = get_thread(tasks, record->pid, record->tid);
	uint32_t *last = kp_idmap_insert(tasks->last_exited, record->cpu);
	if (!thread || !last)
		return false;
	*last = record->tid;
	thread->exited_at = record->time;
	return kp_vec_push(&tasks->exits, (struct thread_exit){ record->tid, record->time });
}

static bool apply_change(struct kp_tasks *tasks, const struct kp_record *record)
{
	struct kp_live_thread *thread = get_thread(tasks, record->pid, record->tid);
	if (!thread)
		return false;
	if (record->kind == KP_RECORD_COMM)
		rename_thread(tasks, thread, record->comm.text, record->time);
	else if (is_followed(tasks, thread->process))
		return add_mapping(tasks, thread, &record->mmap, record->time);
	else
		thread->process->maps_complete = false;
	return true;
}

bool kp_tasks_apply(struct kp_tasks *tasks, const struct kp_record *record)
{
	if (record->kind == KP_RECORD_LOST) {
		tasks->losses++;
		return true;
	}
	/* Tasks outside the pid namespace all have pid 0, and cannot be told apart. */
	if (record->pid == 0 || record->pid == KP_DYING_TASK || record->tid == KP_DYING_TASK)
		return true;

	switch (record->kind) {
	case KP_RECORD_FORK:
		return apply_fork(tasks, record);
	case KP_RECORD_EXIT:
		return apply_exit(tasks, record);
	case KP_RECORD_COMM:
		return record->comm.exec ? apply_exec(tasks, record) : apply_change(tasks, record);
	case KP_RECORD_MMAP:
		return apply_change(tasks, record);
	default:
		return true;
	}
}

static void reread_name(struct kp_tasks *tasks, struct kp_live_thread *thread, uint64_t time)
{
	char name[KP_NAME_SIZE];
	if (thread->losses_seen == tasks->losses)
		return;
	thread->losses_seen = tasks->losses;
	/* /proc adds a kernel worker's current job to its name, though no record ever does. */
	if (kp_proc_read_comm((pid_t)thread->process->pid, (pid_t)thread->tid, name) &&
	    !(kp_starts_with(name, "kworker/") && kp_starts_with(thread->name.text, "kworker/")))
		rename_thread(tasks, thread, name, time);
}

/* The lost records may have included an exec, an mmap or a rename by this process. */
static void recover_from_loss(struct kp_tasks *tasks, struct kp_live_thread *thread, uint64_t time)
{
	struct kp_live_process *process = thread->process;
	reread_name(tasks, thread, time);
	if (process->losses_seen == tasks->losses)
		return;
	process->losses_seen = tasks->losses;
	process->maps_complete = false;
	struct kp_live_thread *leader = kp_idmap_find(tasks->threads, process->pid);
	if (leader && leader->process == process)
		reread_name(tasks, leader, time);
}

struct kp_live_thread *kp_tasks_thread(struct kp_tasks *tasks, const struct kp_record *sample)
{
	if (sample->tid == KP_DYING_TASK) {
		const uint32_t *last = kp_idmap_find(tasks->last_exited, sample->cpu);
		struct kp_live_thread *dying = last ? kp_idmap_find(tasks->threads, *last) : NULL;
		if (dying && dying->exited_at &&
		    (sample->pid == KP_DYING_TASK || sample->pid == dying->process->pid))
			return dying;
	}
	struct kp_live_thread *thread = get_thread(tasks, sample->pid, sample->tid);
	if (thread && tasks->live)
		recover_from_loss(tasks, thread, sample->time);
	return thread;
}

bool kp_tasks_find_mapping(struct kp_tasks *tasks, const struct kp_live_thread *thread,
			   uint64_t address, const struct kp_mapping **mapping)
{
	const struct kp_live_process *process = thread->process;
	const struct kp_mapping *found = kp_maps_find(process->maps, address);
	/* Even a complete table has holes, because mremap() leaves no record. */
	if (tasks->live && process->pid && !(found && process->maps_complete) &&
	    kp_now() >= process->maps_read_at + reread_interval) {
		if (!read_maps(tasks, thread, process->maps_complete ? &address : NULL))
			return false;
		found = kp_maps_find(process->maps, address);
	}
	*mapping = found ? &tasks->classified : NULL;
	return !found || kp_classify(found, (pid_t)process->pid, (pid_t)thread->tid, address,
				     &tasks->classified);
}
