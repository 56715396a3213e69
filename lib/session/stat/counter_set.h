/* counter_set.h - the counters that together cover a target, with nothing counted twice.
 *
 * The whole system or a cgroup gets counters on each CPU. A command or a pid gets counters on each
 * thread, and its descendants inherit them. With -n, or without permission for CPU-wide events,
 * /proc is scanned, and each process found is counted without its children.
 */
#ifndef KP_SESSION_STAT_COUNTER_SET_H
#define KP_SESSION_STAT_COUNTER_SET_H

#include "profile/data/series.h"
#include "session/common/request.h"

struct kp_counter_set;

/* Starts counting; a command is counted from its exec. What cannot be counted is recorded in
 * series->gaps. The arguments must outlive the set. */
struct kp_counter_set *kp_counter_set_create(const struct kp_request *request,
					     const struct kp_counter_plan *plan,
					     struct kp_series *series, struct kp_error *err);
void kp_counter_set_destroy(struct kp_counter_set *set); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_counter_set, kp_counter_set_destroy)

/* Returns one reading: the counts since the last call, valid until the next call. */
const struct kp_count_delta *kp_counter_set_read(struct kp_counter_set *set);

/* Continues the scan of /proc for new processes until `deadline`, within a CPU budget. */
int kp_counter_set_scan(struct kp_counter_set *set, uint64_t deadline, struct kp_error *err);

#endif
