#include "capture/sched/watched_threads.h"

struct harvest {
	kp_pids *ids;
	bool ok;
};

bool kp_watched_threads_init(struct kp_watched_threads *list)
{
	*list = (struct kp_watched_threads){ .threads = kp_idmap_create(
						     sizeof(struct kp_watched_thread)),
					     .tids = kp_idmap_create(sizeof(uint32_t)),
					     .same_numbers = kp_proc_sees_all_pids() };
	return list->threads && list->tids;
}

void kp_watched_threads_deinit(struct kp_watched_threads *list)
{
	kp_idmap_destroy(KP_TAKE(list->threads));
	kp_idmap_destroy(KP_TAKE(list->tids));
}

struct kp_watched_thread *kp_watched_threads_add(struct kp_watched_threads *list,
						 struct kp_watched_thread thread)
{
	struct kp_watched_thread *entry = kp_idmap_insert(list->threads, thread.tid);
	if (!entry || entry->tid)
		return entry;
	*entry = thread;
	list->count++;
	return !list->same_numbers || kp_watched_threads_learn(list, entry, thread.tid) ? entry
											: NULL;
}

void kp_watched_threads_remove(struct kp_watched_threads *list, uint32_t tid)
{
	const struct kp_watched_thread *thread = kp_watched_threads_find(list, tid);
	if (!thread)
		return;
	kp_idmap_remove(list->tids, thread->kernel_id);
	kp_idmap_remove(list->threads, tid);
	list->count--;
	list->changed = true;
}

bool kp_watched_threads_learn(struct kp_watched_threads *list, struct kp_watched_thread *thread,
			      uint32_t kernel_id)
{
	if (thread->kernel_id == kernel_id)
		return true;
	uint32_t *tid = kp_idmap_insert(list->tids, kernel_id);
	if (!tid)
		return false;
	kp_idmap_remove(list->tids, thread->kernel_id);
	*tid = thread->tid;
	thread->kernel_id = kernel_id;
	list->changed = true;
	return true;
}

uint32_t kp_watched_threads_tid(const struct kp_watched_threads *list, uint32_t kernel_id)
{
	const uint32_t *tid = kp_idmap_find(list->tids, kernel_id);
	return tid ? *tid : 0;
}

static void take_kernel_id(void *value, void *context)
{
	const struct kp_watched_thread *thread = value;
	struct harvest *harvest = context;
	if (thread->kernel_id)
		harvest->ok &= kp_vec_push(harvest->ids, (pid_t)thread->kernel_id);
}

bool kp_watched_threads_kernel_ids(const struct kp_watched_threads *list, kp_pids *ids)
{
	struct harvest harvest = { ids, true };
	kp_idmap_each(list->threads, take_kernel_id, &harvest);
	return harvest.ok;
}

static void take_unannounced(void *value, void *context)
{
	struct kp_watched_thread *thread = value;
	struct harvest *harvest = context;
	if (!thread->announced)
		harvest->ok &= kp_vec_push(harvest->ids, (pid_t)thread->tid);
	thread->announced = true;
}

bool kp_watched_threads_announce(struct kp_watched_threads *list, kp_pids *tids)
{
	struct harvest harvest = { tids, true };
	kp_idmap_each(list->threads, take_unannounced, &harvest);
	return harvest.ok;
}
