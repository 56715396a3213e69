#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process/worker.h"

static const uint64_t ample = 60 * KP_SECOND;

static void send_status_then_crash(int channel, void *unused)
{
	(void)unused;
	KP_AUTO_FREE char *status = kp_read_text("/proc/self/status");
	kp_worker_send(channel, status, strlen(status) + 1);
	signal(SIGABRT, SIG_DFL);
	abort();
}

static void hang(int channel, void *unused)
{
	(void)channel;
	(void)unused;
	pause();
}

TEST(a_worker_has_no_privileges_and_may_crash)
{
	KP_AUTO(kp_worker_stop) struct kp_worker worker = { 0 };
	struct kp_cursor message;
	struct kp_error err;
	require(kp_worker_start(&worker, (struct kp_job){ .work = send_status_then_crash }, &err) ==
		0);
	require(kp_worker_receive(&worker, ample, &message, &err) == 0);
	const char *status = kp_cursor_string(&message);
	assert_contains(status, "CapPrm:\t0000000000000000");
	assert_contains(status, "NoNewPrivs:\t1");
	assert_null(strstr(status, "Uid:\t0"));

	assert_int_equal(kp_worker_receive(&worker, ample, &message, &err), -1);
	assert_contains(err.text, "crashed");
	assert_int_equal(worker.pid, 0);
}

TEST(a_worker_that_hangs_is_ended)
{
	KP_AUTO(kp_worker_stop) struct kp_worker worker = { 0 };
	struct kp_cursor message;
	struct kp_error err;
	require(kp_worker_start(&worker, (struct kp_job){ .work = hang }, &err) == 0);
	pid_t pid = worker.pid;
	assert_int_equal(kp_worker_receive(&worker, 10 * KP_MILLISECOND, &message, &err), -1);
	assert_contains(err.text, "took over");
	assert_int_equal(kill(pid, 0), -1);
}

/* Runs a job that sends back one byte. */
static uint8_t outcome_of(struct kp_job job)
{
	KP_AUTO(kp_worker_stop) struct kp_worker worker = { 0 };
	struct kp_cursor message;
	struct kp_error err;
	require(kp_worker_start(&worker, job, &err) == 0);
	require(kp_worker_receive(&worker, ample, &message, &err) == 0);
	return kp_cursor_u8(&message);
}

static void send_which_are_open(int channel, void *context)
{
	const int *files = context;
	uint8_t bits = 0;
	for (int i = 0; i < 3; i++)
		bits |= (uint8_t)((fcntl(files[i], F_GETFD) >= 0) << i);
	kp_worker_send(channel, &bits, sizeof bits);
}

TEST(a_worker_has_only_the_files_of_its_job)
{
	KP_AUTO_CLOSE int low = kp_memfd_from(NULL, 0);
	KP_AUTO_CLOSE int given = dup(low);
	KP_AUTO_CLOSE int high = fcntl(low, F_DUPFD, 500);
	int files[] = { given, low, high };
	const int needed[] = { given, -1, given };
	assert_int_equal(
		outcome_of((struct kp_job){ send_which_are_open, files, needed, KP_COUNT(needed) }),
		1);
}

static void send_whether_stdout_is_a_stand_in(int channel, void *unused)
{
	(void)unused;
	bool is_stand_in = fcntl(STDOUT_FILENO, F_GETFD) >= 0 && write(STDOUT_FILENO, "\n", 1) < 0;
	kp_worker_send(channel, &is_stand_in, sizeof is_stand_in);
}

TEST(a_worker_prints_to_no_file)
{
	assert_true(outcome_of((struct kp_job){ .work = send_whether_stdout_is_a_stand_in }));
}

static void send_if_leader(int channel, void *unused)
{
	(void)unused;
	kp_worker_send(channel, &(bool){ getsid(0) == getpid() }, 1);
}

TEST(a_worker_has_no_terminal)
{
	assert_true(outcome_of((struct kp_job){ .work = send_if_leader }));
}

static void send_if_granted(int channel, void *size)
{
	void *memory = mmap(NULL, *(size_t *)size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	kp_worker_send(channel, &(bool){ memory != MAP_FAILED }, 1);
}

TEST(a_workers_memory_has_a_cap)
{
	assert_true(outcome_of((struct kp_job){ send_if_granted, &(size_t){ 64 << 20 }, NULL, 0 }));
	assert_false(outcome_of(
		(struct kp_job){ send_if_granted, &(size_t){ (size_t)9 << 30 }, NULL, 0 }));
}

static void signal_itself(int channel, void *unused)
{
	(void)unused;
	int death_signal = 0;
	prctl(PR_GET_PDEATHSIG, &death_signal);
	raise(SIGINT);
	raise(SIGTERM);
	raise(SIGHUP);
	kp_worker_send(channel, &(uint8_t){ (uint8_t)death_signal }, 1);
}

TEST(a_worker_ends_with_its_parent_and_not_with_its_group)
{
	assert_int_equal(outcome_of((struct kp_job){ .work = signal_itself }), SIGKILL);
}

RUN_TESTS(cmocka_unit_test(a_worker_ends_with_its_parent_and_not_with_its_group),
	  cmocka_unit_test(a_worker_has_only_the_files_of_its_job),
	  cmocka_unit_test(a_worker_prints_to_no_file), cmocka_unit_test(a_worker_has_no_terminal),
	  cmocka_unit_test(a_workers_memory_has_a_cap),
	  cmocka_unit_test(a_worker_has_no_privileges_and_may_crash),
	  cmocka_unit_test(a_worker_that_hangs_is_ended))
