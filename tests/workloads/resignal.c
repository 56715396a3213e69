/* resignal SECONDS: signals itself without pause. */
#include <signal.h>

#include "spin.h"

static void handler(int number)
{
	(void)number;
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	for (double end = number_argument(argc, argv, 1); cpu_seconds() < end;)
		raise(SIGUSR1);
	return 0;
}
