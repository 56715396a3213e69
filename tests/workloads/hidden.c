/* A library for `loader`. It splits its time 3 to 1 between two static functions, which follow an
 * exported function that never runs. One static function is reached only through a pointer, and the
 * other has a jump table. */
#include "spin.h"

int innocent(int number);
void run(double seconds);

static volatile unsigned long sink;

int innocent(int number)
{
	return number + 1;
}

static inline __attribute__((always_inline)) void churn(unsigned long turns, unsigned long value)
{
	while (turns--) {
		value *= value;
		__asm__ volatile("" : "+r"(value));
	}
}

__attribute__((noinline)) static void heavy(unsigned long turns)
{
	if (!turns)
		puts("heavy was given nothing to do");
	churn(turns, 3);
}

__attribute__((noinline)) static void light(unsigned long turns, long way)
{
	switch (way) {
	case 0:
		churn(turns, sink + 1);
		return;
	case 1:
		churn(turns, sink * 3);
		return;
	case 2:
		churn(turns, sink ^ 5);
		return;
	case 3:
		churn(turns, sink >> 1);
		return;
	case 4:
		churn(turns, sink - 7);
		return;
	default:
		churn(turns, 9);
	}
}

static void (*volatile pointer)(unsigned long) = heavy;

void run(double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		unsigned long turns = SPIN_UNIT + (unsigned long)random() % (4UL * SPIN_UNIT);
		pointer(3 * turns);
		light(turns, random() % 6);
	}
}
