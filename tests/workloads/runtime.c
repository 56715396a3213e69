/* runtime map|dump SECONDS [fork]: imitates a JIT. It runs `first`, then puts `second` at the same
 * address and runs `second`. It lists both functions in /tmp/perf-PID.map or ./jit-PID.dump. With
 * `fork`, a child process runs `second` and writes its own file. $CODE_IN says where the code is:
 * see map_code(). */
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_X86_64
#endif

enum {
	PAGE = 4096,
	CODE_SIZE = 128,
};

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct load_record {
	uint32_t kind, size;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t place, address, code_size, number;
	char name_and_code[8 + CODE_SIZE];
};

SPINNER(template)

static FILE *start_file(bool dump)
{
	char path[64];
	snprintf(path, sizeof path, dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	FILE *file = fopen(path, "w+");
	struct dump_header header = { 0x4a695444, 1, sizeof header, MACHINE, 0, (uint32_t)getpid(),
				      0,          0 };
	if (!file || (dump && (fwrite(&header, sizeof header, 1, file) != 1 ||
			       mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file),
				    0) == MAP_FAILED)))
		abort();
	fprintf(stderr, "names in %s\n", path);
	return file;
}

static void name_code(FILE *file, bool dump, const char *code, const char *name)
{
	static uint64_t number;
	struct load_record record = { .size = sizeof record,
				      .time = (uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9),
				      .address = (uintptr_t)code,
				      .code_size = CODE_SIZE,
				      .number = number++ };
	memcpy(stpcpy(record.name_and_code, name) + 1, code, CODE_SIZE);
	if (dump)
		fwrite(&record, sizeof record, 1, file);
	else
		fprintf(file, "%lx %x %s\n", (unsigned long)code, CODE_SIZE, name);
	fflush(file);
}

/* `place` is NULL for anonymous memory, or "memfd", or the file ./code: "shared", "private", or
 * "deleted" once it is open. The code is in a page that is appended to the file. */
static char *map_code(const char *place)
{
	const int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
	if (!place)
		return mmap(NULL, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = strcmp(place, "memfd") == 0 ? memfd_create("code", 0)
					     : open("code", O_RDWR | O_CREAT, 0600);
	off_t offset = (lseek(fd, 0, SEEK_END) / 65536 + 1) * 65536;
	if (ftruncate(fd, offset + PAGE) || (strcmp(place, "deleted") == 0 && unlink("code")))
		abort();
	return mmap(NULL, PAGE, protection, strcmp(place, "private") ? MAP_SHARED : MAP_PRIVATE, fd,
		    offset);
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 2);
	bool dump = strcmp(argv[1], "dump") == 0;
	FILE *file = start_file(dump);
	char *code = map_code(getenv("CODE_IN"));
	memcpy(code, (const void *)template, CODE_SIZE);
	__builtin___clear_cache(code, code + CODE_SIZE);

	name_code(file, dump, code, "first");
	announce();
	spin_for((void (*)(unsigned long))code, seconds * 0.75);
	if (argc > 3 && fork() != 0)
		return wait(NULL) < 0;
	if (argc > 3)
		file = start_file(dump);
	name_code(file, dump, code, "second");
	spin_for((void (*)(unsigned long))code, seconds * 0.25);
	return 0;
}
