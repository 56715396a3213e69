/* watched_threads.h - the threads whose turns are told.
 *
 * A tracepoint knows a thread by the kernel's own number. Inside a pid namespace that is not its
 * tid, and is learned only when the thread first blocks.
 */
#ifndef KP_CAPTURE_SCHED_WATCHED_THREADS_H
#define KP_CAPTURE_SCHED_WATCHED_THREADS_H

#include "base/containers/idmap.h"
#include "capture/sys/procfs.h"

struct kp_watched_thread {
	uint32_t tid;
	uint32_t kernel_id; /* 0 until it is known */
	uint64_t since;     /* what it starts after this has inherited its taps */
	bool announced;     /* its taps are on, and the sink has been told so */
};

struct kp_watched_threads {
	struct kp_idmap *threads; /* by tid */
	struct kp_idmap *tids;    /* by the kernel's number */
	size_t count;
	bool same_numbers; /* kprof is in the first pid namespace */
	bool changed;      /* the kernel's numbers have, since this was last cleared */
};

/* The functions that return bool, or a thread to add, give false or NULL if memory ran out. */

bool kp_watched_threads_init(struct kp_watched_threads *list);
void kp_watched_threads_deinit(struct kp_watched_threads *list); /* accepts a zeroed list */

static inline struct kp_watched_thread *
kp_watched_threads_find(const struct kp_watched_threads *list, uint32_t tid)
{
	return kp_idmap_find(list->threads, tid);
}

/* Leaves a thread that is there already as it is. */
struct kp_watched_thread *kp_watched_threads_add(struct kp_watched_threads *list,
						 struct kp_watched_thread thread);
void kp_watched_threads_remove(struct kp_watched_threads *list,
			       uint32_t tid); /* accepts an absent one */

bool kp_watched_threads_learn(struct kp_watched_threads *list, struct kp_watched_thread *thread,
			      uint32_t kernel_id);

/* 0 if no watched thread is known to have that number. */
uint32_t kp_watched_threads_tid(const struct kp_watched_threads *list, uint32_t kernel_id);

bool kp_watched_threads_kernel_ids(const struct kp_watched_threads *list, kp_pids *ids);

/* Appends the tids that have not been announced, and marks them so. */
bool kp_watched_threads_announce(struct kp_watched_threads *list, kp_pids *tids);

#endif
