/* waiter JOB SECONDS: makes system calls that a ptrace stop would interrupt, and counts the calls
 * that were interrupted. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	BLOCK = 2 << 20,
	PATTERN = 251, /* prime, so that repeated or missing data is detected */
	TIMEOUT_MILLISECONDS = 300,
};

static unsigned char block[BLOCK];
static unsigned char received[BLOCK];
static int poller;
static int ends[2];
static volatile sig_atomic_t signals;

SPINNER(work)

static int await(int milliseconds)
{
	struct epoll_event event;
	return epoll_wait(poller, &event, 1, milliseconds);
}

/* Each job runs one round, and returns true if the result is the same as without a tracer. */

static int poll_briefly(void)
{
	work(SPIN_UNIT / 50);
	return await(1) == 0;
}

static int wait_for_signal(void)
{
	sigset_t none;
	sigemptyset(&none);
	return sigtimedwait(&none, NULL, &(struct timespec){ 0, 20000 }) < 0 && errno == EAGAIN;
}

static int read_zeros(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	received[BLOCK - 1] = 1;
	bool whole = read(fd, received, BLOCK) == BLOCK && !received[BLOCK - 1];
	return close(fd) == 0 && whole;
}

static int read_random(void)
{
	return getrandom(received, BLOCK, 0) == BLOCK;
}

static void *receive(void *ok)
{
	*(int *)ok = recv(ends[1], received, BLOCK, MSG_WAITALL) == BLOCK &&
		     memcmp(block, received, BLOCK) == 0;
	return NULL;
}

static int send_block(void)
{
	static int round;
	int ok = 0;
	pthread_t receiver;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
	    pthread_create(&receiver, NULL, receive, &ok))
		abort();
	struct iovec parts[] = { { block, BLOCK / 3 },
				 { block, 0 },
				 { block + BLOCK / 3, BLOCK - BLOCK / 3 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 3 };
	ssize_t sent = round % 4 == 0   ? write(ends[0], block, BLOCK)
		       : round % 4 == 1 ? writev(ends[0], parts, 3)
		       : round % 4 == 2 ? send(ends[0], block, BLOCK, MSG_NOSIGNAL)
					: sendmsg(ends[0], &message, MSG_NOSIGNAL);
	round++;
	close(ends[0]);
	pthread_join(receiver, NULL);
	close(ends[1]);
	return ok && sent == BLOCK;
}

/* The child sends signals until it is killed, so a wait whose timeout restarts at each signal never
 * ends. */
static pid_t start_signal_sender(int number)
{
	pid_t parent = getpid();
	pid_t child = fork();
	while (child == 0) {
		usleep(10000);
		if (kill(parent, number))
			_exit(0);
	}
	return child;
}

static void stop_signal_sender(pid_t child)
{
	kill(child, SIGKILL);
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
		continue;
}

static int ignore_signals(void)
{
	pid_t child = start_signal_sender(SIGWINCH);
	double start = seconds_on(CLOCK_MONOTONIC);
	int result = await(TIMEOUT_MILLISECONDS);
	double waited = seconds_on(CLOCK_MONOTONIC) - start;
	stop_signal_sender(child);
	return result == 0 && waited >= TIMEOUT_MILLISECONDS / 1000.0;
}

static void count_signal(int number)
{
	(void)number;
	signals++;
}

static int catch_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_signal }, NULL);
	int before = signals;
	pid_t child = start_signal_sender(SIGUSR1);
	int ok = await(-1) < 0 && errno == EINTR && signals > before;
	stop_signal_sender(child);
	return ok;
}

static int raise_signal(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = count_signal }, NULL);
	int before = signals;
	return raise(SIGTRAP) == 0 && signals == before + 1;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} jobs[] = {
		{ "poll", poll_briefly },  { "sigwait", wait_for_signal },
		{ "zeros", read_zeros },   { "random", read_random },
		{ "send", send_block },    { "ignore", ignore_signals },
		{ "catch", catch_signal }, { "raise", raise_signal },
	};
	double seconds = number_argument(argc, argv, 2);
	size_t job = 0;
	while (strcmp(jobs[job].name, argv[1]) != 0) {
		if (++job == sizeof jobs / sizeof *jobs)
			abort();
	}
	poller = epoll_create1(0);
	for (size_t i = 0; i < BLOCK; i++)
		block[i] = (unsigned char)(i % PATTERN);

	announce();
	double end = seconds_on(CLOCK_MONOTONIC) + seconds;
	long rounds = 0;
	long spoiled = 0;
	do {
		spoiled += !jobs[job].run();
		rounds++;
	} while (seconds_on(CLOCK_MONOTONIC) < end);
	printf("spoiled %ld of %ld\n", spoiled, rounds);
	report_cpu_time();
	return spoiled != 0;
}
