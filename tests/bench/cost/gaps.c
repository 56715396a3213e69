/* gaps user|kernel: measures how much of a CPU is taken from a spinning thread.
 *
 * The thread reads the clock without pause, and counts a long time between two readings as lost.
 * With "kernel", it makes a system call between readings. For each line on standard input, it spins
 * for many short windows, and prints the median share that it lost in a window, in percent.
 */
#include <stdbool.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"

enum {
	WINDOWS = 21,
	STACK_IN_USE = 48 << 10, /* more than a profiler copies */
};

static const uint64_t window = 20 * KP_MILLISECOND;
static const uint64_t min_gap = 1000; /* ns; several system calls, but less than an interrupt */

static double spin(bool in_kernel)
{
	uint64_t start = kp_now();
	uint64_t last = start;
	uint64_t lost = 0;
	while (last - start < window) {
		if (in_kernel)
			syscall(SYS_getppid);
		uint64_t now = kp_now();
		lost += now - last > min_gap ? now - last : 0;
		last = now;
	}
	return 100 * (double)lost / (double)(last - start);
}

static int by_value(const void *a, const void *b)
{
	return KP_COMPARE(*(const double *)a, *(const double *)b);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return EXIT_FAILURE;
	bool in_kernel = strcmp(argv[1], "kernel") == 0;
	static char line[16];
	char stack[STACK_IN_USE];
	explicit_bzero(stack, sizeof stack);
	while (fgets(line, sizeof line, stdin)) {
		double shares[WINDOWS];
		for (size_t i = 0; i < WINDOWS; i++)
			shares[i] = spin(in_kernel);
		qsort(shares, WINDOWS, sizeof *shares, by_value);
		printf("%f\n", shares[WINDOWS / 2]);
		fflush(stdout);
	}
	return EXIT_SUCCESS;
}
