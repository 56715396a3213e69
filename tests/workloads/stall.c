/* stall.c - linked into a workload, it imitates a hypervisor that stalls the CPU. After 230 ms of
 * CPU time, the workload is charged 100 ms in which its own code does not run. */
#include <signal.h>

#include "spin.h"

static void stall(int number)
{
	(void)number;
	double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1;
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
		continue;
}

__attribute__((constructor)) static void schedule_stall(void)
{
	timer_t timer;
	signal(SIGALRM, stall);
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) ||
	    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 230000000 }, NULL))
		abort();
}
