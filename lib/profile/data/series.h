/* series.h - the result of counting: readings of some events, at ticks that lie on a grid.
 *
 * Each reading has what was counted since the one before, so the readings add up to the totals.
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

/* A row with no name ends them. */
extern const struct kp_clock kp_clocks[];

struct kp_series_options {
	uint64_t interval;            /* 0: one reading, at the end */
	const struct kp_clock *clock; /* NULL: time is counted from the start */
	bool per_cpu;
};

struct kp_tick {
	uint64_t elapsed; /* since the start */
	uint64_t time;    /* the same moment, on the clock that was asked for */
	uint64_t length;  /* since the reading before */
	uint64_t missed;  /* ticks of the grid that passed in that time, unread */
};

/* What the series could not see. */
struct kp_series_gaps {
	bool kernel_mode_denied;
	bool others_denied; /* the target takes in processes that could not be counted */
	const char *remedy; /* for those two, or NULL */
	bool name_not_found;
	bool threads_missed; /* a process started threads faster than they could be attached to */
	bool cannot_rescan;  /* this kernel is too old for new processes to be looked for */
	bool cpus_changed;   /* some went offline, or came online */
	uint32_t late_processes; /* processes that were found only after they had started */
};

struct kp_series {
	struct kp_series_options options;
	const struct kp_sampling *wanted;
	struct kp_profile profile; /* describes the run and the events, and has no bins */
	struct kp_series_gaps gaps;
	bool narrowed;      /* the target is less than the whole machine */
	bool may_be_scaled; /* some event needs a hardware counter */

	/* A reading has a lane for each CPU, or else one for all; a lane has a count of each event.
	 */
	KP_VEC(uint32_t) cpus;
	KP_VEC(struct kp_tick) ticks;         /* those that have not been handed on yet */
	KP_VEC(struct kp_count_delta) counts; /* and their lanes */
	KP_VEC(struct kp_count_delta) totals; /* the lanes of the whole run */
	uint64_t readings, missed;
	uint64_t slowest_reading; /* the longest that it took to read all counters once */
};

/* `wanted` must outlive the series. */
int kp_series_init(struct kp_series *series, const struct kp_sampling *wanted,
		   struct kp_series_options options, struct kp_error *err);
void kp_series_deinit(struct kp_series *series); /* accepts a zeroed series */

/* The counts in one reading. */
static inline size_t kp_series_width(const struct kp_series *series)
{
	return series->cpus.count * series->wanted->event_count;
}

static inline const struct kp_count_delta *kp_series_counts(const struct kp_series *series,
							    size_t tick, size_t column)
{
	return &series->counts
			.items[(tick * series->cpus.count + column) * series->wanted->event_count];
}

/* Appends the reading made at `elapsed`, which is `time` on the clock that was asked for. False if
 * memory ran out. */
bool kp_series_add(struct kp_series *series, uint64_t elapsed, uint64_t time,
		   const struct kp_count_delta *counts);

/* When the next reading is due, from the start; UINT64_MAX if there is no interval. */
uint64_t kp_series_due(const struct kp_series *series);

/* An event's total over all lanes. */
struct kp_count_delta kp_series_total(const struct kp_series *series, size_t event);

#endif
