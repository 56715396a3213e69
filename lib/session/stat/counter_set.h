/* counter_set.h - the counters that together cover a target, with nothing counted twice.
 *
 * The machine and a cgroup have counters on each CPU. A command or a pid has them on each thread,
 * and the kernel hands them down to whatever those start. Processes that are wanted for their name,
 * or because nothing wider is allowed, are searched for in /proc, and each is counted by itself.
 */
#ifndef KP_SESSION_STAT_COUNTER_SET_H
#define KP_SESSION_STAT_COUNTER_SET_H

#include "profile/data/series.h"
#include "session/common/request.h"

struct kp_counter_set;

/* Starts counting; for a held command, from when it runs. Says in the series what cannot be seen.
 * The arguments must outlive the roster. */
struct kp_counter_set *kp_counter_set_create(const struct kp_request *request,
					     const struct kp_counter_plan *plan,
					     struct kp_series *series, struct kp_error *err);
void kp_counter_set_destroy(struct kp_counter_set *set); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_counter_set, kp_counter_set_destroy)

/* Returns the lanes of what has been counted since the last call; valid until the next. */
const struct kp_count_delta *kp_counter_set_read(struct kp_counter_set *set);

/* Goes on looking for new processes, for as long as there is time before `deadline`. Limits its own
 * cost. */
int kp_counter_set_scan(struct kp_counter_set *set, uint64_t deadline, struct kp_error *err);

#endif
