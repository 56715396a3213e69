/* counters.h - events that are counted and read, never sampled, for kprof stat.
 *
 * Events are opened in groups, and one system call reads a whole group at one instant. Group 0 has
 * the events that are never multiplexed. Each later group has as many events of one PMU as can run
 * together; Intel's topdown events have groups of their own. Times are in nanoseconds.
 */
#ifndef KP_CAPTURE_PERF_COUNTERS_H
#define KP_CAPTURE_PERF_COUNTERS_H

#include <sys/types.h>

#include "base/containers/vec.h"
#include "capture/sampler/plan.h"

struct kp_counter_plan {
	const struct kp_sampling *wanted;
	struct kp_access access;
	struct perf_event_attr attrs[KP_MAX_EVENTS];
	uint8_t group_of[KP_MAX_EVENTS];
	uint8_t group_count;
};

/* Fails, with the reason, if an event cannot be counted here. `wanted` must outlive the plan. */
int kp_counter_plan_init(struct kp_counter_plan *plan, const struct kp_sampling *wanted,
			 const struct kp_access *access, struct kp_error *err);

/* The result of read() on a group that was opened with the plan's attrs. */
struct kp_group_reading {
	uint64_t members, enabled, running;
	uint64_t counts[KP_MAX_EVENTS + 1]; /* a group may have a leader that was not asked for */
};

/* Which tasks are counted. */
enum kp_counter_scope {
	KP_COUNT_CPU,         /* every task */
	KP_COUNT_CGROUP,      /* the tasks of a cgroup */
	KP_COUNT_DESCENDANTS, /* a thread, and all that it starts */
	KP_COUNT_COMMAND,     /* a thread and all that it starts, from its next exec */
	KP_COUNT_THREADS,     /* a thread, and the threads that it starts; needs Linux 5.13 */
	KP_COUNT_UNCORE,      /* no task: only the uncore events, which have a cpumask */
};

struct kp_counter_target {
	enum kp_counter_scope scope;
	int id;  /* a tid, a descriptor of a cgroup's directory, or -1 */
	int cpu; /* for a thread, may be -1: any */
};

/* The change in an event's count between two readings. */
struct kp_count_delta {
	uint64_t value;            /* an estimate, if running is less than enabled */
	uint64_t enabled, running; /* how long it was enabled, and how long it had a counter */
	bool known;                /* false if nothing was measured to make an estimate from */
};

/* One open event. */
struct kp_counter {
	int fd;
	uint32_t event;
	size_t members; /* of the group that it leads, itself included; 0 if it leads none */
	uint64_t count, enabled, running; /* at the last reading */
	double rate; /* events per nanosecond when it last ran; negative if it never has */
};

/* The planned events, open on one target. */
struct kp_counters {
	const struct kp_counter_plan *plan;
	struct kp_counter_target target;
	KP_VEC(struct kp_counter) list; /* each leader is followed by its group */
};

/* Counting starts at once. On failure nothing is left open, and errnum is that of the system call,
 * or EAGAIN if the thread forked while a group was being opened. */
int kp_counters_init(struct kp_counters *counters, const struct kp_counter_plan *plan,
		     struct kp_counter_target target, struct kp_error *err);
void kp_counters_deinit(struct kp_counters *counters);

/* Adds the changes since the last reading to sums[], which has an entry for each event. */
void kp_counters_read(struct kp_counters *counters, struct kp_count_delta *sums);

/* Updates a counter from a new reading: `count` is a total, and the two times are deltas. For the
 * time that the event was multiplexed out, it is assumed to continue at its last measured rate. */
struct kp_count_delta kp_counter_advance(struct kp_counter *counter, uint64_t count,
					 uint64_t enabled, uint64_t running);

static inline void kp_count_delta_add(struct kp_count_delta *sum, struct kp_count_delta part)
{
	sum->value += part.value;
	sum->enabled += part.enabled;
	sum->running += part.running;
	sum->known |= part.known;
}

static inline bool kp_count_delta_is_scaled(const struct kp_count_delta *count)
{
	return count->running < count->enabled;
}

#endif
