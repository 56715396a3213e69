/* coverage.h - work out what a run could not see: lost, throttled and unsampled. */
#ifndef KP_SESSION_SAMPLE_COVERAGE_H
#define KP_SESSION_SAMPLE_COVERAGE_H

#include "session/common/attach.h"
#include "session/common/request.h"
#include "session/sample/aggregate.h"

struct kp_coverage_inputs {
	const struct kp_request *request;
	const struct kp_plan *plan;
	const struct kp_totals *totals;
	struct kp_attacher *enlister;
	const struct kp_aggregator *tally;
	bool whole_run; /* and not one interval of several */
};

/* Fills in the profile's coverage and its events' losses. If nothing went unseen, it also corrects
 * the profile's load with the samples. */
int kp_compute_coverage(const struct kp_coverage_inputs *ledger, struct kp_profile *profile,
			struct kp_error *err);

#endif
