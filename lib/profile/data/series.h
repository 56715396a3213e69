/* series.h - the result of kprof stat: readings of counters, one at each multiple of an interval.
 *
 * A reading holds the counts since the previous reading, so the readings add up to the totals. It
 * has one column for each CPU, or a single column; and a column has one count for each event.
 */
#ifndef KP_PROFILE_DATA_SERIES_H
#define KP_PROFILE_DATA_SERIES_H

#include "base/clock.h"
#include "capture/perf/counters.h"
#include "profile/data/profile.h"

struct kp_clock {
	const char *name;
	clockid_t id;
};

/* The clocks that a reading can be dated on. A row with no name ends the table. */
extern const struct kp_clock kp_clocks[];

struct kp_series_options {
	uint64_t interval;            /* 0: one reading, at the end */
	const struct kp_clock *clock; /* NULL: times are relative to the start */
	bool per_cpu;
};

struct kp_tick {
	uint64_t elapsed; /* since the start */
	uint64_t time;    /* the same moment, on the clock in the options */
	uint64_t length;  /* since the previous reading */
	uint64_t missed;  /* ticks that passed in that time without a reading */
};

/* What the series could not see. */
struct kp_series_coverage {
	bool kernel_mode_denied;
	bool others_denied; /* some processes of the target could not be counted */
	const char *remedy; /* for the two flags above, or NULL */
	bool name_not_found;
	bool threads_missed; /* a process started threads faster than they could be attached to */
	bool cannot_rescan;  /* before Linux 5.13, /proc is scanned only once */
	bool cpus_changed;   /* a CPU went offline or came online */
	uint32_t late_processes; /* processes that were found only after they had started */
};

struct kp_series {
	struct kp_series_options options;
	const struct kp_sampling *sampling;
	struct kp_profile profile; /* describes the run and the events, and has no bins */
	struct kp_series_coverage coverage;
	bool narrowed;      /* the target is less than the whole machine */
	bool may_be_scaled; /* some event needs a hardware counter */

	KP_VEC(uint32_t) cpus;
	KP_VEC(struct kp_tick) ticks;         /* the readings that no sink has taken yet */
	KP_VEC(struct kp_count_delta) counts; /* the columns of those readings */
	KP_VEC(struct kp_count_delta) totals; /* the columns of the whole run */
	uint64_t readings, missed;
	uint64_t slowest_reading; /* the longest time taken to read all counters once */
};

/* `sampling` must outlive the series. */
int kp_series_init(struct kp_series *series, const struct kp_sampling *sampling,
		   const struct kp_cpuset *online, struct kp_series_options options,
		   struct kp_error *err);
void kp_series_deinit(struct kp_series *series); /* accepts a zeroed series */

/* The number of counts in one reading. */
static inline size_t kp_series_width(const struct kp_series *series)
{
	return series->cpus.count * series->sampling->event_count;
}

static inline const struct kp_count_delta *kp_series_counts(const struct kp_series *series,
							    size_t tick, size_t column)
{
	return &series->counts.items[(tick * series->cpus.count + column) *
				     series->sampling->event_count];
}

/* Appends a reading. The times are as in struct kp_tick. False if memory ran out. */
bool kp_series_add(struct kp_series *series, uint64_t elapsed, uint64_t time,
		   const struct kp_count_delta *counts);

/* The time from the start to the next reading; UINT64_MAX if there is no interval. */
uint64_t kp_series_due(const struct kp_series *series);

/* An event's total over all columns. */
struct kp_count_delta kp_series_total(const struct kp_series *series, size_t event);

#endif
