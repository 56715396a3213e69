/* stat.h - one live run of kprof stat, from opening the counters to a series of readings. */
#ifndef KP_SESSION_STAT_STAT_H
#define KP_SESSION_STAT_STAT_H

#include "profile/data/series.h"
#include "session/common/run_loop.h"

/* Receives readings during the run. The series then discards those readings. */
struct kp_series_sink {
	int (*take)(void *context, const struct kp_series *series, struct kp_error *err);
	void *context;
};

/* Releases the command, waits out the delay, and counts until the run ends. The series must be
 * newly initialised. It keeps the readings that the sink has not taken; sink.take may be NULL. */
int kp_stat_run(const struct kp_request *request, const struct kp_run_hooks *hooks,
		struct kp_series_sink sink, struct kp_series *series, enum kp_ending *ending,
		struct kp_error *err);

#endif
