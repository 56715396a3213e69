#include "session/sample/multiplexing.h"

#include <math.h>

/* An event with a counter of its own still waits for it a moment at the start. */
static const double least_wait = 0.005;

static double share_spent_waiting(const struct kp_event_count *reading)
{
	double waiting =
		reading->enabled ? 1 - (double)reading->running / (double)reading->enabled : 0;
	return waiting < least_wait ? 0 : waiting;
}

void kp_scale_multiplexed(struct kp_profile *profile, const struct kp_totals *totals)
{
	for (size_t i = 0; i < profile->event_count; i++)
		profile->events[i].multiplexed = share_spent_waiting(&totals->events[i].reading);
	KP_EACH(bin, &profile->bins) {
		double waiting = profile->events[bin->key.event].multiplexed;
		if (waiting > 0 && waiting < 1)
			bin->value.weight =
				(uint64_t)round((double)bin->value.weight / (1 - waiting));
	}
}
