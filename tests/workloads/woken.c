/* Threads that wait, and what wakes them.
 *
 *   woken wait FIFO WRITES TIMEOUTS   polls for WRITES bytes, then times out TIMEOUTS times
 *   woken wake FIFO PID WRITES        writes a byte whenever PID sleeps; waits for it to close
 *   woken both FIFO WRITES TIMEOUTS   runs both modes, as children named waiter and waker
 *   woken rally ROUNDS                two threads on one CPU wake each other as fast as they can
 *   woken socket ROUNDS               two threads wake each other slowly, over loopback UDP
 *   woken disk FILE WAITS             reads with O_DIRECT until it has blocked WAITS times
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum {
	TIMEOUT_MS = 30,
	BLOCK_SIZE = 4096,
	MAX_READS = 100000,
};

static volatile long calls; /* incremented after each call, to prevent tail calls */

static void require(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static int number(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

static void nap(long microseconds)
{
	nanosleep(&(struct timespec){ 0, 1000 * microseconds }, NULL);
}

static long times_blocked(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* /proc/PID/wchan names a function only while the thread is blocked. */
static void await_sleep(pid_t tid)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/wchan", tid);
	for (char where[64] = ""; !strstr(where, "poll");) {
		nap(2000);
		int fd = open(path, O_RDONLY);
		require(fd >= 0, path);
		ssize_t got = read(fd, where, sizeof where - 1);
		where[got > 0 ? got : 0] = '\0';
		close(fd);
	}
}

KEPT static void wait_for_request(int fd)
{
	char byte;
	poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
	require(read(fd, &byte, 1) == 1, "read");
	calls++;
}

KEPT static void await_timeout(void)
{
	/* A thread that is preempted for the whole timeout never blocks, so retry. */
	for (long before = times_blocked(); times_blocked() == before;)
		poll(NULL, 0, TIMEOUT_MS);
	calls++;
}

KEPT static void send_request(int fd)
{
	require(write(fd, "", 1) == 1, "write");
	calls++;
}

static void wait_for_all(const char *fifo, int writes, int timeouts)
{
	int fd = open(fifo, O_RDWR);
	require(fd >= 0, fifo);
	while (writes--)
		wait_for_request(fd);
	while (timeouts--)
		await_timeout();
}

static void wake(const char *fifo, pid_t pid, int writes)
{
	int fd = open(fifo, O_WRONLY);
	require(fd >= 0, fifo);
	while (writes--) {
		await_sleep(pid);
		send_request(fd);
	}
	poll(&(struct pollfd){ fd, 0, 0 }, 1, -1);
}

static void start_both(const char *fifo, int writes, int timeouts)
{
	pid_t waiter = fork();
	if (waiter == 0) {
		prctl(PR_SET_NAME, "waiter");
		wait_for_all(fifo, writes, timeouts);
		_exit(0);
	}
	if (fork() == 0) {
		prctl(PR_SET_NAME, "waker");
		wake(fifo, waiter, writes);
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}

struct player {
	const char *name;
	int in, out, rounds;
	int serves;
	long pause; /* in microseconds */
};

static void *play(void *argument)
{
	const struct player *player = argument;
	char byte;
	long before = times_blocked();
	prctl(PR_SET_NAME, player->name);
	for (int round = 0; round < player->rounds; round++) {
		if (!player->serves)
			require(read(player->in, &byte, 1) == 1, "read");
		if (player->pause)
			nap(player->pause);
		send_request(player->out);
		if (player->serves)
			require(read(player->in, &byte, 1) == 1, "read");
	}
	fprintf(stderr, "blocked %s %ld\n", player->name, times_blocked() - before);
	return NULL;
}

static void play_both(struct player ping, struct player pong)
{
	pthread_t thread;
	pthread_create(&thread, NULL, play, &pong);
	play(&ping);
	pthread_join(thread, NULL);
}

static void rally(int rounds)
{
	int there[2];
	int back[2];
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET((size_t)sched_getcpu(), &here);
	require(!pipe(there) && !pipe(back) && !sched_setaffinity(0, sizeof here, &here), "rally");
	play_both((struct player){ "ping", back[0], there[1], rounds, 1, 0 },
		  (struct player){ "pong", there[0], back[1], rounds, 0, 0 });
}

static void talk(int rounds)
{
	struct sockaddr_in addresses[2];
	int ends[2];
	socklen_t size = sizeof *addresses;
	for (int i = 0; i < 2; i++) {
		addresses[i] = (struct sockaddr_in){ .sin_family = AF_INET,
						     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
		ends[i] = socket(AF_INET, SOCK_DGRAM, 0);
		require(!bind(ends[i], &addresses[i], size) &&
				!getsockname(ends[i], &addresses[i], &size),
			"bind");
	}
	require(!connect(ends[0], &addresses[1], size) && !connect(ends[1], &addresses[0], size),
		"connect");
	play_both((struct player){ "ping", ends[0], ends[0], rounds, 1, 2000 },
		  (struct player){ "pong", ends[1], ends[1], rounds, 0, 0 });
}

/* A virtual disk can complete many reads in a row before the reader blocks. */
static void read_disk(const char *path, int waits)
{
	static _Alignas(BLOCK_SIZE) char block[BLOCK_SIZE];
	int fd = open(path, O_RDONLY | O_DIRECT);
	require(fd >= 0, path);
	long goal = times_blocked() + waits;
	for (int reads = 0; times_blocked() < goal; reads++) {
		require(reads < MAX_READS, "the reads do not block");
		require(pread(fd, block, sizeof block, 0) > 0, "read");
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	alarm(100);
	if (strcmp(mode, "wait") == 0 && argc == 5) {
		puts("ready");
		fflush(stdout);
		wait_for_all(argv[2], number(argv[3]), number(argv[4]));
	} else if (strcmp(mode, "wake") == 0 && argc == 5) {
		wake(argv[2], number(argv[3]), number(argv[4]));
	} else if (strcmp(mode, "both") == 0 && argc == 5) {
		start_both(argv[2], number(argv[3]), number(argv[4]));
	} else if (strcmp(mode, "rally") == 0) {
		rally(number(argv[2]));
	} else if (strcmp(mode, "socket") == 0) {
		talk(number(argv[2]));
	} else if (strcmp(mode, "disk") == 0 && argc == 4) {
		read_disk(argv[2], number(argv[3]));
	} else {
		return 2;
	}
	return 0;
}
