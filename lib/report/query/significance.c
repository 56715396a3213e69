/* The G-test of a two-by-two table, with the Yates and Bonferroni corrections. A z-test would give
 * false alarms on rows with few hits, when one profile is much longer than the other. */
#include "report/query/significance.h"

#include <math.h>

static const double false_alarms = 0.05;

static double term(double observed, double expected)
{
	return observed > 0 && expected > 0 ? observed * log(observed / expected) : 0;
}

bool kp_exceeds_noise(struct kp_proportion a, struct kp_proportion b, size_t comparisons)
{
	if (!a.out_of || !b.out_of)
		return false;
	double all_a = (double)a.out_of;
	double all_b = (double)b.out_of;
	double pooled = (a.percent * all_a + b.percent * all_b) / (100 * (all_a + all_b));
	double excess = (a.percent / 100 - pooled) * all_a;
	excess = copysign(fmax(fabs(excess) - 0.5, 0), excess);

	double g = 2 * (term(pooled * all_a + excess, pooled * all_a) +
			term((1 - pooled) * all_a - excess, (1 - pooled) * all_a) +
			term(pooled * all_b - excess, pooled * all_b) +
			term((1 - pooled) * all_b + excess, (1 - pooled) * all_b));
	return g > 0 && erfc(sqrt(g / 2)) * (double)comparisons < false_alarms;
}
