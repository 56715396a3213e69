/* cpu_time.h - add up the CPU time of some processes, from repeated readings of /proc.
 *
 * The time that a process uses between its last reading and its exit is missed.
 */
#ifndef KP_SESSION_COMMON_CPU_TIME_H
#define KP_SESSION_COMMON_CPU_TIME_H

#include "base/containers/idmap.h"
#include "capture/sys/procfs.h"

/* A zeroed meter has not been started. */
struct kp_cpu_meter {
	struct kp_idmap *readings; /* the latest reading of each pid */
	uint64_t since;            /* when the meter started, on CLOCK_BOOTTIME */
	struct kp_cpu_time used;
	struct kp_cpu_time reaped; /* the whole CPU time of the children that they reaped */
};

bool kp_cpu_meter_start(struct kp_cpu_meter *meter); /* false if memory ran out */
void kp_cpu_meter_deinit(struct kp_cpu_meter *meter);

/* Clears the sums. Counting continues from the latest readings. */
void kp_cpu_meter_zero(struct kp_cpu_meter *meter);

/* Adds a process's CPU time since its last reading, or since its start if it is newer than the
 * meter. False if the process is gone, or the meter has not been started. */
bool kp_cpu_meter_read(struct kp_cpu_meter *meter, pid_t pid);

#endif
