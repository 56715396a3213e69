/* A library for `loader` that spends its time in parent.cold, which follows an exported function
 * that never runs. Build with gcc, which splits functions into hot and cold parts. */
#include "spin.h"

int innocent(int number);
void parent(unsigned long turns);
void run(double seconds);

static volatile int unlikely = 1;

__attribute__((cold, noinline)) int innocent(int number)
{
	return number + unlikely;
}

__attribute__((cold, noinline)) static void complain(void)
{
	unlikely = 1;
}

__attribute__((noinline)) void parent(unsigned long turns)
{
	if (unlikely) {
		complain();
		while (turns--)
			__asm__ volatile("");
	}
	srandom((unsigned int)unlikely);
	srandom(1);
}

void run(double seconds)
{
	spin_for(parent, seconds);
}
