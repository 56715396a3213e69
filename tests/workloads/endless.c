/* endless SECONDS: a function ends with a call of the one that follows it, which never returns. */
#include "spin.h"

SPINNER(leaf)

_Noreturn static void event_loop(double seconds);

static void serve(double seconds)
{
	event_loop(seconds);
}

_Noreturn static void event_loop(double seconds)
{
	spin_for(leaf, seconds);
	exit(0);
}

int main(int argc, char **argv)
{
	serve(number_argument(argc, argv, 1));
}
