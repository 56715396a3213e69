/* mapper SECONDS FILE OFFSET...: maps a whole file, and runs the spinner at each offset in it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1);
	int fd = open(argv[2], O_RDONLY);
	char *file = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE,
			  fd, 0);
	announce();
	for (int i = 3; i < argc; i++)
		spin_for((void (*)(unsigned long))(file + strtoul(argv[i], NULL, 0)), seconds);
	return 0;
}
