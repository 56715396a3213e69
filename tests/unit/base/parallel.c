#include "unit.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/process/parallel.h"
#include "mock.h"

enum {
	TASKS = 1000
};

static bool threads_can_start;

MOCK(pthread_create, int)
(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument)
{
	return threads_can_start ? __real_pthread_create(thread, attributes, start, argument)
				 : EAGAIN;
}

struct tally {
	atomic_uint runs[TASKS];
	size_t next[KP_MAX_THREADS]; /* the least task that a thread may still get */
	size_t failing_task;
};

static bool count_run(void *context, size_t thread, size_t task)
{
	struct tally *tally = context;
	bool in_order = task >= tally->next[thread];
	tally->next[thread] = task + 1;
	tally->runs[task]++;
	return in_order && task != tally->failing_task;
}

TEST(each_task_runs_once_even_if_no_thread_can_start)
{
	for (int can_start = 0; can_start < 2; can_start++) {
		threads_can_start = can_start;
		struct tally tally = { .failing_task = TASKS };
		assert_true(kp_run_in_parallel(
			(struct kp_parallel_job){ count_run, &tally, TASKS, KP_MAX_THREADS }));
		for (size_t i = 0; i < TASKS; i++)
			assert_int_equal(tally.runs[i], 1);
	}
}

TEST(a_failure_ends_the_job)
{
	struct tally tally = { .failing_task = 3 };
	assert_false(kp_run_in_parallel((struct kp_parallel_job){ count_run, &tally, TASKS, 1 }));
	assert_int_equal(tally.runs[4], 0);
}

RUN_TESTS(cmocka_unit_test(each_task_runs_once_even_if_no_thread_can_start),
	  cmocka_unit_test(a_failure_ends_the_job))
