/* watched_threads.h - the set of threads whose scheduler events are reported.
 *
 * A tracepoint identifies a thread by its kernel id, which is its tid in the initial pid namespace.
 * In any other namespace the kernel id differs from the tid, and is learned when the thread blocks.
 */
#ifndef KP_CAPTURE_SCHED_WATCHED_THREADS_H
#define KP_CAPTURE_SCHED_WATCHED_THREADS_H

#include "base/containers/idmap.h"
#include "capture/sys/procfs.h"

struct kp_watched_thread {
	uint32_t tid;
	uint32_t kernel_id; /* 0 until it is known */
	uint64_t since;     /* children that start after this time inherit its events */
	bool announced;     /* its events are enabled, and KP_SCHED_WATCHED has been sent */
};

struct kp_watched_threads {
	struct kp_idmap *threads; /* by tid */
	struct kp_idmap *tids;    /* by kernel id */
	size_t count;
	bool same_ids; /* kprof is in the initial pid namespace */
	bool changed;  /* the kernel ids have changed since the caller cleared this */
};

/* If memory runs out, the functions that return bool give false, and _add() gives NULL. */

bool kp_watched_threads_init(struct kp_watched_threads *set);   /* the set must be zeroed */
void kp_watched_threads_deinit(struct kp_watched_threads *set); /* accepts a zeroed set */

static inline struct kp_watched_thread *
kp_watched_threads_find(const struct kp_watched_threads *set, uint32_t tid)
{
	return kp_idmap_find(set->threads, tid);
}

/* Returns the thread's entry. An existing entry is left unchanged. */
struct kp_watched_thread *kp_watched_threads_add(struct kp_watched_threads *set,
						 struct kp_watched_thread thread);
void kp_watched_threads_remove(struct kp_watched_threads *set, uint32_t tid); /* if present */

bool kp_watched_threads_set_id(struct kp_watched_threads *set, struct kp_watched_thread *thread,
			       uint32_t kernel_id);

/* Returns 0 if no watched thread is known to have the kernel id. */
uint32_t kp_watched_threads_tid(const struct kp_watched_threads *set, uint32_t kernel_id);

bool kp_watched_threads_kernel_ids(const struct kp_watched_threads *set, kp_pids *ids);

/* Appends the tids that have not been announced, and marks them as announced. */
bool kp_watched_threads_announce(struct kp_watched_threads *set, kp_pids *tids);

#endif
