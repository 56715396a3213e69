/* tasks.h - the live processes and threads, as of the latest record.
 *
 * The table follows fork, exec, exit and pid reuse. Tasks and mappings that are older than the
 * records, or whose records were lost, are read from /proc, except for a recording.
 */
#ifndef KP_SPACE_PROCESS_TASKS_H
#define KP_SPACE_PROCESS_TASKS_H

#include "space/model/target.h"
#include "space/process/maps.h"
#include "space/process/task_names.h"

struct kp_tasks;

/* A process from one exec to the next. */
struct kp_live_process {
	uint32_t pid;
	uint32_t parent;          /* 0 if its fork was not seen */
	struct kp_task_name name; /* of its leader */
	bool descendant;          /* it is the command or one of the pids, or descends from one */
	bool is_kernel_thread;    /* it was one when it was read from /proc */
	bool name_matched;        /* it has had one of the target's names */
	bool fork_lost; /* its fork record may be lost, so it may be an orphaned descendant */
	struct kp_maps *maps;
	bool maps_complete;    /* no mapping has been missed */
	uint32_t losses_seen;  /* the KP_RECORD_LOST count at its last check against /proc */
	uint64_t maps_read_at; /* when its mappings were last read from /proc */
	size_t threads;

	/* Indices in the catalog; KP_NONE until they are needed. */
	uint32_t jit_module, cgroup;
	bool cgroup_known;  /* it was read from /proc, which is done only if samples lack it */
	bool command_known; /* its command line has been read, or cannot be */
};

struct kp_live_thread {
	uint32_t tid;
	struct kp_task_name name;
	struct kp_live_process *process;
	uint64_t exited_at;   /* 0 while it runs */
	uint32_t losses_seen; /* the KP_RECORD_LOST count when its name was last certain */
};

/* The arguments must outlive the table. NULL if memory ran out. */
struct kp_tasks *kp_tasks_create(const struct kp_target *target, struct kp_mapped_files *files,
				 struct kp_catalog *catalog);
void kp_tasks_destroy(struct kp_tasks *tasks); /* accepts NULL */

/* Tracks the mappings of every process, and not only of those in the target. */
void kp_tasks_follow_all(struct kp_tasks *tasks);

/* Call this when the catalog is emptied: clears the indices in all tasks and mapped files. */
void kp_tasks_forget_entries(struct kp_tasks *tasks);

/* Finds the catalog entries for a hit: of the thread and of its process, under their present names.
 * An entry is KP_NONE if the catalog is full. */
void kp_tasks_find_entries(struct kp_tasks *tasks, struct kp_live_thread *thread, uint64_t time,
			   uint32_t *process_entry, uint32_t *thread_entry);

/* True if the catalog has no room for more names of renamed tasks. */
bool kp_tasks_names_are_full(const struct kp_tasks *tasks);

/* Each of these returns false, or NULL, if memory ran out. */

/* Reads a running process from /proc, with its threads and mappings. */
bool kp_tasks_scan(struct kp_tasks *tasks, pid_t pid);

/* Applies a record other than a sample. */
bool kp_tasks_apply(struct kp_tasks *tasks, const struct kp_record *record);

/* The thread that a sample interrupted; valid until the next record. */
struct kp_live_thread *kp_tasks_thread(struct kp_tasks *tasks, const struct kp_record *sample);

/* Sets *mapping to the mapping of a user address, as kp_classify() gives it, or to NULL. It is
 * valid until the next call. */
bool kp_tasks_find_mapping(struct kp_tasks *tasks, const struct kp_live_thread *thread,
			   uint64_t address, const struct kp_mapping **mapping);

/* True if the process matches the target's command, pids or names. Ignores the cgroup. */
bool kp_tasks_in_target(const struct kp_tasks *tasks, const struct kp_live_process *process);

/* True if any process has had one of the target's names. */
bool kp_tasks_found_name(const struct kp_tasks *tasks);

#endif
