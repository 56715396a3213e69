/* jit_steps STEP...: imitates a JIT that has room for one function, and takes these steps in order.
 *
 *   1, 2         put that version of the code in place
 *   run=SECONDS  run the code
 *   add=NAME     open the perf map, add a line, and close it
 *   other=NAME   the same, but the line is of another address
 *   write=NAME   replace the contents of the perf map with a line
 *   move=NAME    the same, by renaming a new file
 *   hold         open the perf map, and keep it open
 *   age=SECONDS  set the time of the perf map back
 *   sleep=SECONDS
 *   memfd        from now on, write the code through one mapping of a memfd, and run it in another
 *   aside=SECONDS  run code that the map does not list, in another page
 *   ready        tell the test */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum {
	PAGE = 4096,
	SIZE = 4 * PAGE,
	CODE_SIZE = 128,
};

static char path[64];
static char *code, *writable;

SPINNER(version_1)

static __attribute__((noinline)) void version_2(unsigned long turns)
{
	for (volatile unsigned long left = turns; left; left--)
		;
}

static void list(const char *file, const char *mode, const char *name)
{
	FILE *map = fopen(file, mode);
	if (!map || fprintf(map, "%lx %x %s\n", (unsigned long)code, CODE_SIZE, name) < 0 ||
	    fclose(map))
		abort();
}

static void put(size_t offset, void (*version)(unsigned long))
{
	memcpy(writable + offset, (const void *)version, CODE_SIZE);
	__builtin___clear_cache(code + offset, code + offset + CODE_SIZE);
}

static void use_memfd(void)
{
	int fd = (int)syscall(SYS_memfd_create, "code", 0);
	if (ftruncate(fd, SIZE))
		abort();
	writable = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	code = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
}

static void take_step(const char *step, const char *value)
{
	char other[sizeof path + 8];
	if (*step == '1' || *step == '2') {
		put(0, *step == '1' ? version_1 : version_2);
	} else if (strcmp(step, "aside") == 0) {
		put(SIZE - PAGE, version_1);
		spin_for((void (*)(unsigned long))(code + SIZE - PAGE), strtod(value, NULL));
	} else if (strcmp(step, "sleep") == 0) {
		usleep((useconds_t)(strtod(value, NULL) * 1e6));
	} else if (strcmp(step, "memfd") == 0) {
		use_memfd();
	} else if (strcmp(step, "run") == 0) {
		spin_for((void (*)(unsigned long))code, strtod(value, NULL));
	} else if (strcmp(step, "add") == 0 || strcmp(step, "write") == 0) {
		list(path, *step == 'a' ? "a" : "w", value);
	} else if (strcmp(step, "other") == 0) {
		code += PAGE;
		list(path, "a", value);
		code -= PAGE;
	} else if (strcmp(step, "move") == 0) {
		snprintf(other, sizeof other, "%s.new", path);
		list(other, "w", value);
		rename(other, path);
	} else if (strcmp(step, "hold") == 0) {
		if (open(path, O_WRONLY | O_CREAT | O_APPEND, 0644) < 0)
			abort();
	} else if (strcmp(step, "age") == 0) {
		struct timespec then = { time(NULL) - strtol(value, NULL, 10), 1 };
		utimensat(AT_FDCWD, path, (struct timespec[]){ then, then }, 0);
	} else {
		announce();
	}
}

int main(int argc, char **argv)
{
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	unlink(path);
	code = writable = mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		const char *step = strsep(&value, "=");
		take_step(step, value ?: "");
	}
	return 0;
}
