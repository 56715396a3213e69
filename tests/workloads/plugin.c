/* A library for `loader`, which spends its time in a function called WORK. */
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

__attribute__((visibility("default"))) void run(double seconds);

SPINNER(WORK)

void run(double seconds)
{
	spin_for(WORK, seconds);
}
