/* split SECONDS: spends three quarters of its time in HEAVY, and a quarter in LIGHT. */
#include "spin.h"

#ifndef HEAVY
#define HEAVY heavy
#define LIGHT light
#endif

SPINNER(HEAVY)
SPINNER(LIGHT)

int main(int argc, char **argv)
{
	announce();
	for (double end = number_argument(argc, argv, 1); cpu_seconds() < end;) {
		/* The rounds vary in length so that they cannot synchronize with the sampling
		 * timer. */
		unsigned long turns = SPIN_UNIT + (unsigned long)random() % (4UL * SPIN_UNIT);
		HEAVY(3 * turns);
		LIGHT(turns);
	}
	report_cpu_time();
	return 0;
}
