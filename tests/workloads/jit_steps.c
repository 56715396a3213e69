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
 *   ready        tell the test */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spin.h"

enum {
	PAGE = 4096,
	CODE_SIZE = 128,
};

static char path[64];
static char *code;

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

static void take_step(const char *step, const char *value)
{
	char other[sizeof path + 8];
	if (*step == '1' || *step == '2') {
		memcpy(code, (const void *)(*step == '1' ? version_1 : version_2), CODE_SIZE);
		__builtin___clear_cache(code, code + CODE_SIZE);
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
	code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		const char *step = strsep(&value, "=");
		take_step(step, value ?: "");
	}
	return 0;
}
