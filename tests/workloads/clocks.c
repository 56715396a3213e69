/* clocks SECONDS: reads the clock in a loop, so its time is spent in the vDSO. */
#include "spin.h"

int main(int argc, char **argv)
{
	while (cpu_seconds() < number_argument(argc, argv, 1)) {
		for (int i = 0; i < 10000; i++)
			seconds_on(CLOCK_MONOTONIC_COARSE);
	}
	return 0;
}
