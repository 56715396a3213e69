/* cpu_time.h - the CPU time that some processes use, from readings of /proc.
 *
 * What a process uses between its last reading and its end is missed.
 */
#ifndef KP_SESSION_COMMON_CPU_TIME_H
#define KP_SESSION_COMMON_CPU_TIME_H

#include "base/containers/idmap.h"
#include "capture/sys/procfs.h"

/* A zeroed meter has not been started. */
struct kp_cpu_meter {
	struct kp_idmap *readings; /* the latest, by pid */
	uint64_t since;            /* on CLOCK_BOOTTIME */
	struct kp_cpu_time used;
	struct kp_cpu_time reaped; /* what the children that they waited for had used, ever */
};

bool kp_cpu_meter_start(struct kp_cpu_meter *meter); /* false if memory ran out */
void kp_cpu_meter_deinit(struct kp_cpu_meter *meter);

/* Clears the sums, which then go on from the last readings. */
void kp_cpu_meter_zero(struct kp_cpu_meter *meter);

/* Adds what the process has used since its last reading, or since its birth if that was after the
 * start. False if it is gone, or before the start. */
bool kp_cpu_meter_read(struct kp_cpu_meter *meter, pid_t pid);

#endif
