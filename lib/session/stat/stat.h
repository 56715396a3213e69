/* stat.h - one live run that reads counters, from opening them to a series. */
#ifndef KP_SESSION_STAT_STAT_H
#define KP_SESSION_STAT_STAT_H

#include "profile/data/series.h"
#include "session/common/run_loop.h"

/* Where readings go while the run lasts. The series forgets those that were taken. */
struct kp_series_sink {
	int (*take)(void *context, const struct kp_series *series, struct kp_error *err);
	void *context;
};

/* Releases the command, waits out the delay, and counts until the run ends. The series must be
 * newly initialised; it is left with the last readings, or with all if sink.take is NULL. */
int kp_stat_run(const struct kp_request *request, const struct kp_run_hooks *hooks,
		struct kp_series_sink sink, struct kp_series *series, enum kp_ending *ending,
		struct kp_error *err);

#endif
