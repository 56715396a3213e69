/* run_loop.c - the order of the calls to a session, and the reasons that a run ends. */
#include "unit.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "session/common/run_loop.h"

#define NEVER (3600 * KP_SECOND)

/* A session that logs its calls, and can end the run from service(). */
struct fake {
	struct kp_run_loop loop;
	int stop[2], output[2];
	char log[128];
	void (*on_service)(struct fake *fake);
	bool target_ended, fails;
};

/* Repeats are logged once, since the number of wakeups depends on timing. */
static void log_call(struct fake *fake, const char *call)
{
	if (!kp_ends_with(fake->log, call))
		snprintf(strchr(fake->log, 0), sizeof fake->log - strlen(fake->log), "%s", call);
}

static int start(void *session, uint64_t *time, struct kp_error *err)
{
	(void)err;
	log_call(session, "start ");
	*time = kp_now();
	return 0;
}

static bool prepare_wait(void *session, kp_pollfds *polled, uint64_t *deadline)
{
	(void)session;
	(void)polled;
	*deadline = 0;
	return true;
}

static int service(void *session, bool maintain, struct kp_error *err)
{
	(void)maintain;
	struct fake *fake = session;
	log_call(fake, fake->loop.progress.sampling ? "service " : "delay ");
	if (fake->on_service)
		fake->on_service(fake);
	return fake->fails ? kp_fail(err, 0, "service failed") : 0;
}

static void request_stop(struct fake *fake)
{
	require(write(fake->stop[1], "", 1) == 1);
}

static bool target_has_ended(void *session)
{
	return ((struct fake *)session)->target_ended;
}

static int finish(void *session, struct kp_error *err)
{
	(void)err;
	log_call(session, "finish");
	return 0;
}

static const struct kp_run_ops usual_ops = { NEVER, start, prepare_wait, service, target_has_ended,
					     finish };

/* Returns the ending, or -1 if the run failed. */
static int run(struct fake *fake, struct kp_request request, const struct kp_run_ops *ops)
{
	struct kp_error err;
	enum kp_ending ending;
	require(pipe2(fake->stop, O_CLOEXEC) == 0 && pipe2(fake->output, O_CLOEXEC) == 0);
	require(kp_run_loop_init(&fake->loop, &request, &err) == 0);
	struct kp_run_hooks hooks = { .stop_fd = fake->stop[0], .output_fd = fake->output[1] };
	int status = kp_run_loop_run(&fake->loop, ops, fake, &hooks, &ending, &err);
	kp_run_loop_deinit(&fake->loop);
	for (int i = 0; i < 2; i++) {
		kp_close(&fake->stop[i]);
		kp_close(&fake->output[i]);
	}
	return status ?: (int)ending;
}

/* Ends the current phase as if its time were up. */
static void end_phase(struct fake *fake)
{
	fake->loop.end = 0;
}

TEST(a_run_is_the_delay_then_start_service_and_finish)
{
	struct fake fake = { .on_service = end_phase };
	struct kp_request request = { .delay = NEVER, .duration = NEVER };
	assert_int_equal(run(&fake, request, &usual_ops), KP_ENDING_TIME_UP);
	assert_string_equal(fake.log, "delay start service finish");
}

TEST(the_duration_ends_a_run)
{
	struct fake fake = { 0 };
	assert_int_equal(run(&fake, (struct kp_request){ .duration = 1 }, &usual_ops),
			 KP_ENDING_TIME_UP);
	assert_true(kp_starts_with(fake.log, "start ") && kp_ends_with(fake.log, "finish"));
}

TEST(a_stop_during_the_delay_skips_start)
{
	struct fake fake = { .on_service = request_stop };
	assert_int_equal(run(&fake, (struct kp_request){ .delay = NEVER }, &usual_ops),
			 KP_ENDING_STOPPED);
	assert_string_equal(fake.log, "delay finish");
}

TEST(a_failure_skips_finish)
{
	struct fake fake = { .fails = true };
	assert_int_equal(run(&fake, (struct kp_request){ 0 }, &usual_ops), -1);
	assert_string_equal(fake.log, "start service ");
}

TEST(a_run_ends_when_its_pid_exits)
{
	pid_t child = fork();
	if (child == 0)
		_exit(0);
	require(child > 0);
	struct fake fake = { 0 };
	struct kp_request request = { .target.pids = { &child, 1, 0 } };
	assert_int_equal(run(&fake, request, &usual_ops), KP_ENDING_TARGET_ENDED);
	waitpid(child, NULL, 0);
}

static void close_reader(struct fake *fake)
{
	kp_close(&fake->output[0]);
}

TEST(a_run_ends_when_its_reader_goes)
{
	struct fake fake = { .on_service = close_reader };
	assert_int_equal(run(&fake, (struct kp_request){ 0 }, &usual_ops), KP_ENDING_READER_GONE);
}

/* As with Ctrl-C, the request to stop comes after ppoll() has returned for the target's end. */
static bool end_and_request_stop(void *session)
{
	request_stop(session);
	return true;
}

TEST(a_request_to_stop_wins_over_the_end_of_the_target)
{
	struct fake ended = { .target_ended = true };
	assert_int_equal(run(&ended, (struct kp_request){ 0 }, &usual_ops), KP_ENDING_TARGET_ENDED);

	struct fake stopped = { 0 };
	struct kp_run_ops ops = usual_ops;
	ops.target_has_ended = end_and_request_stop;
	assert_int_equal(run(&stopped, (struct kp_request){ 0 }, &ops), KP_ENDING_STOPPED);
	assert_string_equal(stopped.log, "start finish");
}

RUN_TESTS(cmocka_unit_test(a_run_is_the_delay_then_start_service_and_finish),
	  cmocka_unit_test(the_duration_ends_a_run),
	  cmocka_unit_test(a_stop_during_the_delay_skips_start),
	  cmocka_unit_test(a_failure_skips_finish), cmocka_unit_test(a_run_ends_when_its_pid_exits),
	  cmocka_unit_test(a_run_ends_when_its_reader_goes),
	  cmocka_unit_test(a_request_to_stop_wins_over_the_end_of_the_target))
