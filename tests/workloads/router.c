/* router SECONDS: three functions call the same C library code, in the ratio 60:20:20. */
#include <string.h>

#include "spin.h"

enum {
	SIZE = 1 << 16
};

static char packet[SIZE];

#define CALLER(name)                                                                 \
	__attribute__((noinline)) static void name(long times)                       \
	{                                                                            \
		while (times--) {                                                    \
			const void *found = memchr(packet, 1, SIZE);                 \
			__asm__ volatile("/* " #name " */" ::"r"(found) : "memory"); \
		}                                                                    \
	}

CALLER(forward)
CALLER(filter)
CALLER(account)

int main(int argc, char **argv)
{
	while (cpu_seconds() < number_argument(argc, argv, 1)) {
		long times = 20 + random() % 80;
		forward(3 * times);
		filter(times);
		account(times);
	}
	return 0;
}
