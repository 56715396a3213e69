/* significance.h - whether two shares differ by more than sampling explains. */
#ifndef KP_REPORT_QUERY_SIGNIFICANCE_H
#define KP_REPORT_QUERY_SIGNIFICANCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kp_share {
	double percent;
	uint64_t out_of; /* hits */
};

/* If nothing changed, the chance that this is true of any of `comparisons` is under one in twenty.
 * A share of no hits at all is no evidence. */
bool kp_exceeds_noise(struct kp_share a, struct kp_share b, size_t comparisons);

#endif
