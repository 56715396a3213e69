/* calls N: calls getppid 3 * N times from `often`, and N times from `seldom`. */
#include <sys/syscall.h>

#include "spin.h"

/* The system call instruction is inlined, so the tracepoint's sample is in the caller. */
__attribute__((always_inline)) static inline void ask(void)
{
#if defined(__x86_64__)
	long number = SYS_getppid;
	__asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
#elif defined(__aarch64__)
	register long number __asm__("x8") = SYS_getppid;
	__asm__ volatile("svc 0" : : "r"(number) : "x0", "memory");
#else
#error "no system call instruction is known for this machine"
#endif
}

__attribute__((noinline)) static void often(long count)
{
	for (long i = 0; i < 3 * count; i++)
		ask();
}

__attribute__((noinline)) static void seldom(long count)
{
	for (long i = 0; i < count; i++)
		ask();
}

int main(int argc, char **argv)
{
	often((long)number_argument(argc, argv, 1));
	seldom((long)number_argument(argc, argv, 1));
	return 0;
}
