/* Functions with the same code, for a linker to fold; -DMANY adds more. Only really_running runs.
 * With an argument, `spare` runs instead, which has code of its own and a mere alias. */
#include "spin.h"

#define TWIN(name)                                                                            \
	static inline __attribute__((always_inline)) void loop_of_##name(unsigned long turns) \
	{                                                                                     \
		while (turns--)                                                               \
			__asm__ volatile("");                                                 \
	}                                                                                     \
	void name(unsigned long turns);                                                       \
	__attribute__((noinline)) void name(unsigned long turns)                              \
	{                                                                                     \
		loop_of_##name(turns);                                                        \
	}

TWIN(unused)
TWIN(really_running)
#ifdef MANY
TWIN(unused_1)
TWIN(unused_2)
TWIN(unused_3)
TWIN(unused_4)
#endif

void __spare(unsigned long turns);
__attribute__((noinline)) void __spare(unsigned long turns)
{
	if (!turns)
		really_running(1);
	for (volatile unsigned long left = turns; left;)
		left--;
}
void spare(unsigned long turns) __attribute__((weak, alias("__spare")));

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1) {
		spin_for(spare, 0.2);
		return 0;
	}
	for (double end = cpu_seconds() + 0.3; cpu_seconds() < end;)
		really_running(SPIN_UNIT);
	return 0;
}
