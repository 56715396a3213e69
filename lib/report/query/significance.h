/* significance.h - whether two shares differ by more than sampling explains. */
#ifndef KP_REPORT_QUERY_SIGNIFICANCE_H
#define KP_REPORT_QUERY_SIGNIFICANCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kp_proportion {
	double percent;
	uint64_t out_of; /* hits */
};

/* If nothing really changed, the chance that any of `comparisons` such tests is true is under 5%.
 * False if either `out_of` is 0. */
bool kp_exceeds_noise(struct kp_proportion a, struct kp_proportion b, size_t comparisons);

#endif
