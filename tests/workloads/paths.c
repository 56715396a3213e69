/* paths SECONDS DEPTH: calls 3,000 functions in random order, DEPTH calls deep, so that nearly
 * every stack is new. Each call is made from four nested inlined functions. */
#include <stdint.h>

#include "spin.h"

#define INLINED static inline __attribute__((always_inline)) uint64_t

enum {
	FUNCTION_COUNT = 3000
};

typedef uint64_t step(uint64_t state, unsigned int depth);

static step *const steps[FUNCTION_COUNT];

INLINED choose(uint64_t state, unsigned int depth)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	return depth ? steps[(state >> 33) % FUNCTION_COUNT](state, depth - 1) : state;
}

INLINED inner(uint64_t state, unsigned int depth)
{
	return choose(state ^ state >> 29, depth) + 1;
}

INLINED middle(uint64_t state, unsigned int depth)
{
	return inner(state * 5, depth) ^ state;
}

INLINED outer(uint64_t state, unsigned int depth)
{
	return middle(state ^ state << 7, depth) * 3;
}

/* clang-format off */
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define HUNDRED(f, n) \
	TEN(f, n##0) TEN(f, n##1) TEN(f, n##2) TEN(f, n##3) TEN(f, n##4) \
	TEN(f, n##5) TEN(f, n##6) TEN(f, n##7) TEN(f, n##8) TEN(f, n##9)
#define THOUSAND(f, n) \
	HUNDRED(f, n##0) HUNDRED(f, n##1) HUNDRED(f, n##2) HUNDRED(f, n##3) HUNDRED(f, n##4) \
	HUNDRED(f, n##5) HUNDRED(f, n##6) HUNDRED(f, n##7) HUNDRED(f, n##8) HUNDRED(f, n##9)
#define ALL(f) THOUSAND(f, 1) THOUSAND(f, 2) THOUSAND(f, 3)
/* clang-format on */

#define DEFINE(n)                                                    \
	static uint64_t step_##n(uint64_t state, unsigned int depth) \
	{                                                            \
		return outer(state + (n), depth);                    \
	}
#define LIST(n) step_##n,

ALL(DEFINE)

static step *const steps[FUNCTION_COUNT] = { ALL(LIST) };

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1);
	unsigned int depth = (unsigned int)number_argument(argc, argv, 2);
	volatile uint64_t state = 0;
	while (cpu_seconds() < seconds) {
		for (unsigned int i = 0; i < 1000; i++)
			state = choose(state + i, depth);
	}
	return 0;
}
