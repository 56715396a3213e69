/* stubs SECONDS: calls an empty library function in a loop. -DLIBRARY builds that library. */
#include "spin.h"

void nothing(void);

#ifdef LIBRARY
void nothing(void)
{
}
#else
int main(int argc, char **argv)
{
#ifdef TAKE_ADDRESS
	void (*volatile address)(void) = nothing;
	address();
#endif
	while (cpu_seconds() < number_argument(argc, argv, 1)) {
		for (int i = 0; i < 1000000; i++)
			nothing();
	}
	return 0;
}
#endif
