#include "capture/sched/watched_threads.h"

bool kp_watched_threads_init(struct kp_watched_threads *set)
{
	set->threads = kp_idmap_create(sizeof(struct kp_watched_thread));
	set->tids = kp_idmap_create(sizeof(uint32_t));
	set->same_ids = kp_proc_sees_all_pids();
	return set->threads && set->tids;
}

void kp_watched_threads_deinit(struct kp_watched_threads *set)
{
	kp_idmap_destroy(KP_TAKE(set->threads));
	kp_idmap_destroy(KP_TAKE(set->tids));
}

struct kp_watched_thread *kp_watched_threads_add(struct kp_watched_threads *set,
						 struct kp_watched_thread thread)
{
	struct kp_watched_thread *entry = kp_idmap_insert(set->threads, thread.tid);
	if (!entry || entry->tid)
		return entry;
	*entry = thread;
	set->count++;
	bool ok = !set->same_ids || kp_watched_threads_set_id(set, entry, thread.tid);
	return ok ? entry : NULL;
}

void kp_watched_threads_remove(struct kp_watched_threads *set, uint32_t tid)
{
	const struct kp_watched_thread *thread = kp_watched_threads_find(set, tid);
	if (!thread)
		return;
	kp_idmap_remove(set->tids, thread->kernel_id);
	kp_idmap_remove(set->threads, tid);
	set->count--;
	set->changed = true;
}

bool kp_watched_threads_set_id(struct kp_watched_threads *set, struct kp_watched_thread *thread,
			       uint32_t kernel_id)
{
	if (thread->kernel_id == kernel_id)
		return true;
	uint32_t *tid = kp_idmap_insert(set->tids, kernel_id);
	if (!tid)
		return false;
	kp_idmap_remove(set->tids, thread->kernel_id);
	*tid = thread->tid;
	thread->kernel_id = kernel_id;
	set->changed = true;
	return true;
}

uint32_t kp_watched_threads_tid(const struct kp_watched_threads *set, uint32_t kernel_id)
{
	const uint32_t *tid = kp_idmap_find(set->tids, kernel_id);
	return tid ? *tid : 0;
}

struct collector {
	kp_pids *ids;
	bool ok;
};

static void collect_kernel_id(void *value, void *context)
{
	const struct kp_watched_thread *thread = value;
	struct collector *collector = context;
	if (thread->kernel_id)
		collector->ok &= kp_vec_push(collector->ids, (pid_t)thread->kernel_id);
}

bool kp_watched_threads_kernel_ids(const struct kp_watched_threads *set, kp_pids *ids)
{
	struct collector collector = { ids, true };
	kp_idmap_each(set->threads, collect_kernel_id, &collector);
	return collector.ok;
}

static void collect_unannounced(void *value, void *context)
{
	struct kp_watched_thread *thread = value;
	struct collector *collector = context;
	if (!thread->announced)
		collector->ok &= kp_vec_push(collector->ids, (pid_t)thread->tid);
	thread->announced = true;
}

bool kp_watched_threads_announce(struct kp_watched_threads *set, kp_pids *tids)
{
	struct collector collector = { tids, true };
	kp_idmap_each(set->threads, collect_unannounced, &collector);
	return collector.ok;
}
