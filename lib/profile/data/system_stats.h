/* system_stats.h - what the whole machine did during a run, from the kernel's own counters. */
#ifndef KP_PROFILE_DATA_SYSTEM_STATS_H
#define KP_PROFILE_DATA_SYSTEM_STATS_H

#include "base/containers/vec.h"
#include "base/cpuset.h"

/* Waiting for I/O counts as idle, and running a guest as user. */
enum kp_cpu_state {
	KP_CPU_USER,
	KP_CPU_KERNEL,
	KP_CPU_SOFTIRQ,
	KP_CPU_IRQ,
	KP_CPU_STEAL,
	KP_CPU_UNSAMPLED, /* busy by the kernel's accounting, but with no sample to say how */
	KP_CPU_IDLE,
	KP_CPU_STATE_COUNT,
};

struct kp_cpu_stats {
	uint64_t cpu;
	uint64_t time[KP_CPU_STATE_COUNT];
	uint64_t interrupts;
};

enum kp_system_counter {
	KP_STAT_CONTEXT_SWITCHES,
	KP_STAT_FORKS,
	KP_STAT_PAGE_FAULTS,
	KP_STAT_MAJOR_FAULTS,
	KP_STAT_DISK_READS,
	KP_STAT_DISK_WRITES,
	KP_STAT_BYTES_READ,
	KP_STAT_BYTES_WRITTEN,
	KP_STAT_BYTES_SWAPPED,
	KP_STAT_MEMORY_USED, /* a level, so its change may be negative */
	KP_STAT_COUNT,
};

/* A line of /proc/interrupts. */
struct kp_interrupt_source {
	char line[16];   /* its number, or a tag such as LOC */
	char device[64]; /* without a queue number, so a device's queues share it */
	uint64_t count;  /* on the CPUs in the statistics */
};

/* Totals since boot, or their change over an interval. A figure that /proc lacks is zero. */
struct kp_system_stats {
	KP_VEC(struct kp_cpu_stats) cpus; /* sorted by number */
	KP_VEC(struct kp_interrupt_source) sources;
	int64_t counters[KP_STAT_COUNT];
};

void kp_system_stats_deinit(struct kp_system_stats *stats);

/* NULL if the statistics lack that CPU. */
struct kp_cpu_stats *kp_stats_find_cpu(const struct kp_system_stats *stats, uint64_t number);

/* Turns totals into the change since `before`. Each CPU's states then add up to `elapsed`, and the
 * sources are one for each device that interrupted, busiest first. */
void kp_system_stats_subtract(struct kp_system_stats *stats, const struct kp_system_stats *before,
			      uint64_t elapsed);

/* Adds one change to another: CPUs by number, and sources by device. False if memory ran out. */
bool kp_system_stats_add(struct kp_system_stats *sum, const struct kp_system_stats *part);

/* The time in which a CPU was neither idle nor stolen. */
uint64_t kp_cpu_stats_busy(const struct kp_cpu_stats *cpu);

/* Divides a CPU's busy time among the states as the samples do. The kernel measures idle time
 * exactly, but divides the rest by its own tick, which can miss periodic work. A difference between
 * the two totals that is within `margin` is taken for chance. */
void kp_cpu_stats_refine(struct kp_cpu_stats *cpu, const uint64_t sampled[KP_CPU_STATE_COUNT],
			 uint64_t margin);

/* The sum over all CPUs. */
struct kp_cpu_stats kp_system_stats_total(const struct kp_system_stats *stats);

uint64_t kp_cpu_stats_elapsed(const struct kp_cpu_stats *cpu);

#endif
