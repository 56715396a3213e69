/* kernel_loads SECONDS LOAD...: runs each load in turn for that much CPU time, under the load's
 * name as its comm. A load is one of the names below, or NAME=PATH for `write` to a file. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	BLOCK = 16 << 10,
	PAGE = 4 << 10,
};

static char block[BLOCK];
static int ends[2]; /* what a load reads, and what it writes */

static void require(long succeeded)
{
	if (succeeded)
		return;
	perror("kernel_loads");
	exit(1);
}

static void open_pipe(void)
{
	require(pipe(ends) == 0);
}

static void open_unix(void)
{
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
}

static void open_eventfd(void)
{
	ends[0] = ends[1] = eventfd(0, 0);
}

static void open_inet(int type)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof address;
	ends[0] = socket(AF_INET, type, 0);
	ends[1] = socket(AF_INET, type, 0);
	require(bind(ends[0], &address, size) == 0 && getsockname(ends[0], &address, &size) == 0);
	require(type != SOCK_STREAM || listen(ends[0], 1) == 0);
	require(connect(ends[1], &address, size) == 0);
	if (type == SOCK_STREAM)
		ends[0] = accept(ends[0], NULL, NULL);
}

static void open_tcp(void)
{
	open_inet(SOCK_STREAM);
}

static void open_udp(void)
{
	open_inet(SOCK_DGRAM);
}

static void open_epoll(void)
{
	ends[0] = epoll_create1(0);
	ends[1] = eventfd(1, 0);
}

static void ignore(int number)
{
	(void)number;
}

static void catch_signal(void)
{
	signal(SIGUSR1, ignore);
}

static void pass_block(void)
{
	require(write(ends[1], block, PAGE) > 0 && read(ends[0], block, BLOCK) > 0);
}

static void pass_count(void)
{
	eventfd_t count = 1;
	require(eventfd_write(ends[1], count) == 0 && eventfd_read(ends[0], &count) == 0);
}

static void write_file(void)
{
	for (off_t at = 0; at < 16L * BLOCK; at += BLOCK)
		require(pwrite(ends[1], block, BLOCK, at) == BLOCK);
	require(fsync(ends[1]) == 0 && ftruncate(ends[1], 0) == 0);
}

static void stat_path(void)
{
	struct stat status;
	require(stat("/tmp/../tmp/../tmp/../tmp/../tmp/.", &status) == 0);
}

static void map(bool touch)
{
	char *pages =
		mmap(NULL, 16L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(pages != MAP_FAILED);
	for (size_t i = 0; i < (touch ? 16 : 1); i++)
		pages[i * PAGE] = 1;
	munmap(pages, 16L * PAGE);
}

static void map_and_unmap(void)
{
	map(false);
}

static void fault_pages(void)
{
	map(true);
}

static void poll_events(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	require(epoll_ctl(ends[0], EPOLL_CTL_ADD, ends[1], &event) == 0 &&
		epoll_wait(ends[0], &event, 1, 0) == 1 &&
		epoll_ctl(ends[0], EPOLL_CTL_DEL, ends[1], NULL) == 0);
}

static void use_futex(void)
{
	static int word;
	syscall(SYS_futex, &word, FUTEX_WAIT, 1, NULL);
	syscall(SYS_futex, &word, FUTEX_WAKE, 1);
}

static void fork_child(void)
{
	pid_t child = fork();
	if (!child)
		_exit(0);
	require(waitpid(child, NULL, 0) == child);
}

static void read_proc(void)
{
	int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	require(read(file, block, BLOCK) > 0);
	close(file);
}

static void read_random(void)
{
	require(getrandom(block, PAGE, 0) > 0);
}

static void send_signal(void)
{
	kill(getpid(), SIGUSR1);
}

static void yield_cpu(void)
{
	syscall(SYS_sched_yield);
}

static const struct load {
	const char *name;
	void (*prepare)(void); /* or NULL */
	void (*step)(void);
} loads[] = {
	{ "stat", NULL, stat_path },          { "mmap", NULL, map_and_unmap },
	{ "faults", NULL, fault_pages },      { "eventfd", open_eventfd, pass_count },
	{ "pipe", open_pipe, pass_block },    { "unix", open_unix, pass_block },
	{ "tcp", open_tcp, pass_block },      { "udp", open_udp, pass_block },
	{ "epoll", open_epoll, poll_events }, { "futex", NULL, use_futex },
	{ "fork", NULL, fork_child },         { "proc", NULL, read_proc },
	{ "random", NULL, read_random },      { "signals", catch_signal, send_signal },
	{ "yield", NULL, yield_cpu },
};

static struct load find_load(char *word)
{
	char *path = strchr(word, '=');
	if (path) {
		*path++ = '\0';
		ends[1] = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
		return (struct load){ word, NULL, write_file };
	}
	for (size_t i = 0; i < sizeof loads / sizeof *loads; i++) {
		if (strcmp(loads[i].name, word) == 0)
			return loads[i];
	}
	abort();
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1);
	for (int i = 2; i < argc; i++) {
		pid_t child = fork();
		if (child) {
			int status;
			require(waitpid(child, &status, 0) == child && status == 0);
			continue;
		}
		struct load load = find_load(argv[i]);
		prctl(PR_SET_NAME, load.name);
		if (load.prepare)
			load.prepare();
		/* Reading the clock is a system call too, so it is done seldom. */
		int turns = load.step == write_file || load.step == fork_child ? 5 : 200;
		while (cpu_seconds() < seconds) {
			for (int turn = 0; turn < turns; turn++)
				load.step();
		}
		_exit(0);
	}
	return 0;
}
