/* task_names.h - give a process or thread one catalog entry for each name under which it has hits.
 *
 * A hit belongs to the name that its task had at the time. The exception is the name that a task is
 * born with: if the task is renamed at once, its first hits take the new name.
 */
#ifndef KP_SPACE_PROCESS_TASK_NAMES_H
#define KP_SPACE_PROCESS_TASK_NAMES_H

#include "base/containers/dense_map.h"
#include "capture/sys/procfs.h"
#include "space/model/catalog.h"

/* The name of a task's hits once the memory for names is used up. */
#define KP_OTHER_NAMES "[other names]"

/* The name of one live task. */
struct kp_task_name {
	char text[KP_NAME_SIZE];
	uint32_t entry;       /* for `text`; KP_NONE until its next hit */
	uint32_t first_entry; /* identifies the task under any name; KP_NONE until its first hit */
	uint32_t last_entry;  /* the last that was added */
	uint32_t main_entry;  /* whose name is the main_name of all the task's entries */
	uint64_t born;        /* its fork or exec; 0 if that was not seen, and after a rename */
	uint64_t first_hit, last_hit;
};

/* The entries of the renamed tasks in one list of the catalog. */
struct kp_task_names {
	kp_task_list *list;
	struct kp_dense_map entries;
	KP_VEC(struct kp_name_use {
		uint64_t hits;
		uint32_t earlier; /* the entry that the task had before this one was added */
	}) uses;                  /* by entry */
	size_t memory;            /* that the second and later names take, in bytes */
};

struct kp_task_name kp_task_name_make(const char *text, uint64_t born);

/* `list` is borrowed. */
struct kp_task_names kp_task_names_make(kp_task_list *list);

/* Also call this when the list is emptied, and kp_task_name_forget() for each task. */
void kp_task_names_clear(struct kp_task_names *names);
void kp_task_name_forget(struct kp_task_name *name);

void kp_task_names_rename(struct kp_task_names *names, struct kp_task_name *name, const char *text,
			  uint64_t time);

/* Returns the entry for a hit of the task with this pid or tid. KP_NONE if the list is full. */
uint32_t kp_task_names_entry(struct kp_task_names *names, struct kp_task_name *name, uint32_t id,
			     uint64_t time);

/* True if new names are being counted as KP_OTHER_NAMES. */
bool kp_task_names_are_full(const struct kp_task_names *names);

#endif
