/* process_scan.c - passes over a mocked /proc, which lists the pids 1 to 3. */
#include "unit.h"

#include "mock.h"
#include "session/common/process_scan.h"

#define NEVER (3600 * KP_SECOND)

MOCK(kp_proc_list_processes, bool)(kp_pids *pids)
{
	pids->count = 0;
	return kp_vec_push(pids, 1) && kp_vec_push(pids, 2) && kp_vec_push(pids, 3);
}

/* Appends the pid to a number, as a decimal digit. */
static int append_digit(void *context, pid_t pid, struct kp_error *err)
{
	(void)err;
	int *visited = context;
	*visited = *visited * 10 + pid;
	return 0;
}

static int scan_until(struct kp_process_scan *scan, uint64_t deadline, int *visited)
{
	struct kp_error err;
	return kp_process_scan_continue(scan, deadline, append_digit, visited, &err);
}

TEST(a_pass_resumes_after_each_deadline_and_visits_each_pid_once)
{
	KP_AUTO(kp_process_scan_deinit) struct kp_process_scan scan = { 0 };
	int visited = 0;
	assert_int_equal(scan_until(&scan, 0, &visited), 0);
	assert_int_equal(visited, 1);
	assert_int_equal(scan_until(&scan, 0, &visited), 0);
	assert_int_equal(scan_until(&scan, 0, &visited), 1);
	assert_int_equal(visited, 123);
	assert_int_equal(scan.passes, 1);
}

TEST(the_next_pass_waits_unless_it_is_brought_forward)
{
	KP_AUTO(kp_process_scan_deinit)
	struct kp_process_scan scan = { .min_interval = NEVER, .newest_first = true };
	int visited = 0;
	assert_int_equal(scan_until(&scan, UINT64_MAX, &visited), 1);
	assert_int_equal(scan_until(&scan, UINT64_MAX, &visited), 0);
	assert_int_equal(visited, 321);

	scan.next_pass = 0;
	assert_int_equal(scan_until(&scan, UINT64_MAX, &visited), 1);
	assert_int_equal(visited, 321321);
	assert_int_equal(scan.passes, 2);
}

static int fail_at_two(void *context, pid_t pid, struct kp_error *err)
{
	return pid == 2 ? kp_fail(err, 0, "two") : append_digit(context, pid, err);
}

TEST(a_failure_ends_the_pass)
{
	struct kp_error err;
	int visited = 0;
	assert_int_equal(kp_each_process(fail_at_two, &visited, &err), -1);
	assert_int_equal(visited, 1);
}

RUN_TESTS(cmocka_unit_test(a_pass_resumes_after_each_deadline_and_visits_each_pid_once),
	  cmocka_unit_test(the_next_pass_waits_unless_it_is_brought_forward),
	  cmocka_unit_test(a_failure_ends_the_pass))
