/* steady MILLIONS: runs MILLIONS million iterations, three quarters in heavy and a quarter in
 * light. The loop makes no system call, because QEMU would deliver an overdue counter overflow
 * there. */
#include "spin.h"

SPINNER(heavy)
SPINNER(light)

int main(int argc, char **argv)
{
	unsigned long total = (unsigned long)(number_argument(argc, argv, 1) * 1e6);
	for (unsigned long done = 0; done < total;) {
		/* The rounds vary in length so that they cannot synchronize with the sampling
		 * period. */
		unsigned long turns = SPIN_UNIT / 10 + (unsigned long)random() % SPIN_UNIT;
		heavy(3 * turns);
		light(turns);
		done += 4 * turns;
	}
	report_cpu_time();
	return 0;
}
