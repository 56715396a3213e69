/* server SECONDS: alternates with a child process about every 0.1 ms. The parent spends half of its
 * time in `first` and half in `second`. */
#include <unistd.h>

#include "spin.h"

SPINNER(first)
SPINNER(second)
SPINNER(client)

static _Noreturn void ask(int requests, int answers)
{
	char byte = 0;
	do
		client(2UL * SPIN_UNIT);
	while (write(requests, &byte, 1) == 1 && read(answers, &byte, 1) == 1);
	_exit(0);
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1);
	int requests[2];
	int answers[2];
	if (pipe(requests) || pipe(answers))
		abort();
	if (fork() == 0) {
		close(answers[1]);
		ask(requests[1], answers[0]);
	}
	for (char byte; cpu_seconds() < seconds && read(requests[0], &byte, 1) == 1;) {
		first(SPIN_UNIT);
		second(SPIN_UNIT);
		if (write(answers[1], &byte, 1) != 1)
			abort();
	}
	report_cpu_time();
	return 0;
}
