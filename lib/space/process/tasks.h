/* tasks.h - the live processes and threads, as the records have shaped them so far.
 *
 * Follows fork, exec, exit and the reuse of numbers. What began before the records did, or was in
 * records that were lost, is filled in from /proc; unless the files are those of a recording.
 */
#ifndef KP_SPACE_PROCESS_TASKS_H
#define KP_SPACE_PROCESS_TASKS_H

#include "space/model/target.h"
#include "space/process/maps.h"

struct kp_tasks;

/* One program run by one process: exec replaces this. */
struct kp_live_process {
	uint32_t pid;
	uint32_t parent; /* 0 if its birth was not seen */
	char name[KP_NAME_SIZE];
	bool descendant; /* it is, or was started by, the command or one of the pids */
	bool named;      /* it has had one of the target's names */
	bool birth_lost; /* so it may be a descendant that has been orphaned */
	struct kp_maps *maps;
	bool maps_complete;   /* no mapping has been missed */
	uint32_t losses_seen; /* the losses that it has been checked against /proc for */
	uint64_t read_at;     /* when /proc was last asked for its mappings */
	size_t threads;

	/* Indices in the catalog; KP_NONE until they are needed. */
	uint32_t entry, jit_module, cgroup;
	bool cgroup_known; /* /proc has been asked; only where samples do not carry the cgroup */
};

struct kp_live_thread {
	uint32_t tid;
	char name[KP_NAME_SIZE];
	struct kp_live_process *process;
	uint64_t ended_at; /* 0 while it runs */
	uint32_t entry;
};

/* The arguments must outlive the table. NULL if memory ran out. */
struct kp_tasks *kp_tasks_create(const struct kp_target *target, struct kp_mapped_files *files,
				 struct kp_catalog *catalog);
void kp_tasks_destroy(struct kp_tasks *tasks); /* accepts NULL */

/* Has the mappings of every process kept, and not only those of the target. */
void kp_tasks_follow_all(struct kp_tasks *tasks);

/* For a new catalog: has each task, and each file that it maps, forget its entries in the old. */
void kp_tasks_forget_entries(struct kp_tasks *tasks);

/* Each of these returns false, or NULL, if memory ran out. */

/* Reads a running process from /proc, with its threads and mappings. */
bool kp_tasks_scan(struct kp_tasks *tasks, pid_t pid);

/* Applies a record other than a sample. */
bool kp_tasks_apply(struct kp_tasks *tasks, const struct kp_record *record);

/* The thread that a sample interrupted; valid until the next record. */
struct kp_live_thread *kp_tasks_thread(struct kp_tasks *tasks, const struct kp_record *sample);

/* Sets *mapping to the one that holds a user address, or to NULL. */
bool kp_tasks_find_mapping(struct kp_tasks *tasks, const struct kp_live_thread *thread,
			   uint64_t address, const struct kp_mapping **mapping);

/* True if the target's command, pids and names let the process through. */
bool kp_tasks_in_target(const struct kp_tasks *tasks, const struct kp_live_process *process);

/* True if any process has had one of the target's names. */
bool kp_tasks_found_name(const struct kp_tasks *tasks);

#endif
