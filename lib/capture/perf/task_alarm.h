/* task_alarm.h - descriptors that become readable as soon as any task starts, maps code or exits.
 *
 * The ring buffers of the samples wake kprof only when they are half full. With this alarm, kprof
 * can sleep for long and still open the files of a new process while it lives.
 */
#ifndef KP_CAPTURE_PERF_TASK_ALARM_H
#define KP_CAPTURE_PERF_TASK_ALARM_H

#include "capture/ring/ring_set.h"

/* It starts zeroed. */
struct kp_task_alarm {
	KP_VEC(struct kp_ring) rings;
	bool has_failed;
};

/* Opens the events at the first call, and appends their descriptors. False if that is not possible,
 * as without the right to watch every task. */
bool kp_task_alarm_arm(struct kp_task_alarm *alarm, const struct kp_cpuset *cpus,
		       kp_pollfds *polled);
void kp_task_alarm_deinit(struct kp_task_alarm *alarm);

#endif
