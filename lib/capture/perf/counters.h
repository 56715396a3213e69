/* counters.h - events that are counted and read, and never sampled.
 *
 * Events are put in groups, and one system call reads a whole group at one instant. The first group
 * has all the events that never wait for a hardware counter. Each later one has as many events of
 * one PMU as were found to run together.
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

/* What the kernel gives for a group that was opened with the plan's attrs. */
struct kp_group_reading {
	uint64_t members, enabled, running;
	uint64_t counts[KP_MAX_EVENTS];
};

/* Whose events are counted. */
enum kp_counter_scope {
	KP_COUNT_CPU,         /* every task */
	KP_COUNT_CGROUP,      /* the tasks of a cgroup */
	KP_COUNT_DESCENDANTS, /* a thread, and all that it starts */
	KP_COUNT_COMMAND,     /* the same, from when it runs a program */
	KP_COUNT_THREADS,     /* a thread, and the threads that it starts; needs Linux 5.13 */
	KP_COUNT_MACHINE,     /* no task at all: the events that have `readers`, and only those */
};

struct kp_counter_target {
	enum kp_counter_scope reach;
	int id;  /* a tid, a descriptor of a cgroup's directory, or -1 */
	int cpu; /* for a thread, may be -1: any */
};

/* What an event did over some time. */
struct kp_count_delta {
	uint64_t value;            /* an estimate, if running is less than enabled */
	uint64_t enabled, running; /* how long it wanted a counter, and had one */
	bool known;                /* false if nothing was measured to make an estimate from */
};

/* One open event. */
struct kp_counter {
	int fd;
	uint32_t event;
	size_t members; /* of the group that it leads, itself included; 0 if it leads none */
	uint64_t count, enabled, running; /* at the last reading */
	double pace; /* events a nanosecond when it last had a counter; negative if it never had */
};

/* The planned events, open at one vantage point. */
struct kp_counters {
	const struct kp_counter_plan *plan;
	struct kp_counter_target vantage;
	KP_VEC(struct kp_counter) list; /* each leader is followed by its group */
};

/* Counting starts at once. On failure nothing is left open, and errnum is that of the system call;
 * or EAGAIN, if the thread started another at a bad moment. */
int kp_counters_init(struct kp_counters *counters, const struct kp_counter_plan *plan,
		     struct kp_counter_target vantage, struct kp_error *err);
void kp_counters_deinit(struct kp_counters *counters);

/* Adds what has happened since the last reading to sums[], which has an entry for each event. */
void kp_counters_read(struct kp_counters *counters, struct kp_count_delta *sums);

/* Takes in a counter's new figures, of which the times are given as their growth. While it has no
 * hardware counter, an event is taken to go on at the pace that it last had. */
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
