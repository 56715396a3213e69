/* switches SECONDS MODE: runs for SECONDS on a stack other than the thread's own. MODE is "signal"
 * for a handler on an alternate stack, or "coroutine". */
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

#include "spin.h"

SPINNER(leaf)

static char other_stack[256 << 10];
static double seconds;
static volatile sig_atomic_t started, done;

__attribute__((noinline)) static void elsewhere(void)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		leaf(10UL * SPIN_UNIT);
	done = 1;
}

static void handler(int number)
{
	(void)number;
	if (started && !done)
		elsewhere();
	__asm__ volatile("" ::: "memory");
}

__attribute__((noinline)) static void interrupted(void)
{
	for (started = 1; !done;)
		;
}

__attribute__((noinline)) static void wait_for_signal(void)
{
	struct itimerval often = { .it_interval.tv_usec = 20000, .it_value.tv_usec = 20000 };
	if (setitimer(ITIMER_VIRTUAL, &often, NULL))
		abort();
	interrupted();
	__asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
	seconds = number_argument(argc, argv, 1);
	memset(other_stack, 0, sizeof other_stack);
	/* The stack is in the middle of the array, so that a copy of it is never short. */
	stack_t stack = { .ss_sp = other_stack, .ss_size = sizeof other_stack / 2 };
	if (argc > 2 && strcmp(argv[2], "signal") == 0) {
		struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
		if (sigaltstack(&stack, NULL) || sigaction(SIGVTALRM, &action, NULL))
			abort();
		wait_for_signal();
		return !done;
	}

	ucontext_t home;
	ucontext_t coroutine;
	getcontext(&coroutine);
	coroutine.uc_stack = stack;
	coroutine.uc_link = &home;
	makecontext(&coroutine, elsewhere, 0);
	return swapcontext(&home, &coroutine) || !done;
}
