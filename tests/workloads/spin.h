/* spin.h - helpers for workloads that split their CPU time in a known ratio. */
#ifndef SPIN_H
#define SPIN_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The number of iterations of a spinner that takes some tens of microseconds. */
enum {
	SPIN_UNIT = 50000
};

/* Defines a spinner: a function whose cost is proportional to its argument. All spinners cost the
 * same. The comment in the assembly stops the compiler from merging them. */
#define SPINNER(name) SPINNER_NAMED(name)
#define SPINNER_NAMED(name)                                                   \
	void name(unsigned long turns);                                       \
	__attribute__((noinline, aligned(64))) void name(unsigned long turns) \
	{                                                                     \
		unsigned long value = 3;                                      \
		while (turns--) {                                             \
			value *= value;                                       \
			__asm__ volatile("/* " #name " */" : "+r"(value));    \
		}                                                             \
	}

static inline double seconds_on(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Workloads run for a fixed CPU time, so that a busy machine does not change their hit counts.
 *
 * A hypervisor can stall a CPU for 100 ms and charge that to the running thread, which then has CPU
 * time without hits. So this clock skips a step that is long, and far longer than the step before
 * it. It also skips the step back at a fork. */
static inline double cpu_seconds(void)
{
	static __thread double total, last_reading, last_step;
	double reading = seconds_on(CLOCK_THREAD_CPUTIME_ID);
	double step = reading - last_reading;
	bool is_stall = step > 0.01 && step > 10 * last_step;
	if (step > 0 && !is_stall)
		total += step;
	last_reading = reading;
	last_step = step;
	return total;
}

static inline void spin_for(void (*spinner)(unsigned long), double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		spinner(10UL * SPIN_UNIT);
}

static inline double number_argument(int argc, char **argv, int index)
{
	if (index >= argc)
		abort();
	return strtod(argv[index], NULL);
}

/* Tells the test that the program is loaded and running. */
static inline void announce(void)
{
	puts("ready");
	fflush(stdout);
}

static inline void report_cpu_time(void)
{
	printf("cpu_ms %.1f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID) * 1000);
}

#endif
