/* syscalls SECONDS: spends nearly all its time in the kernel, in its own system calls. */
#include <fcntl.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	static char buffer[1 << 16];
	int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	announce();
	while (cpu_seconds() < number_argument(argc, argv, 1)) {
		if (read(source, buffer, sizeof buffer) < 0)
			return 1;
	}
	report_cpu_time();
	return 0;
}
