/* A worker failure on one file costs only that file's names. The name of each lookup selects the
 * failure that the mock worker simulates. */
#include "unit.h"

#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process/worker.h"
#include "mock.h"
#include "symbolize/client.h"
#include "symbolize/protocol.h"
#include "symbolize/worker.h"

enum {
	ADDRESS = 0x1008,
	MAX_LOOKUPS = 16,
};

static KP_VEC(uint64_t) timeouts; /* the timeouts that expired */
static uint64_t skipped_time;

static bool is(const struct kp_lookup *lookup, const char *scenario)
{
	return strcmp(lookup->name, scenario) == 0;
}

MOCK(kp_worker_serve, void)
(const struct kp_lookup *lookup, struct kp_parsed_module *parsed, struct kp_reply *reply)
{
	signal(SIGSEGV, SIG_DFL);
	if (is(lookup, "crash") || (is(lookup, "crash in lines") && lookup->extras.lines))
		raise(SIGSEGV);
	if (is(lookup, "exit"))
		_exit(EXIT_SUCCESS);
	if (is(lookup, "hang") && kp_worker_send(reply->channel, "", 0))
		pause();
	while (is(lookup, "dawdle")) {
		reply->next_progress = 0;
		kp_reply_progress(reply, 0);
	}
	if (is(lookup, "garble"))
		fputc(KP_TAG_QUERY, reply->out);
	else
		__real_kp_worker_serve(lookup, parsed, reply);
}

MOCK(clock_gettime, int)(clockid_t clock, struct timespec *time)
{
	int status = __real_clock_gettime(clock, time);
	*time = kp_timespec(kp_nanoseconds(*time) + skipped_time);
	return status;
}

/* To avoid real waits, each message advances the mock clock by a second, and an empty message
 * announces that the worker is about to hang. */
MOCK(kp_worker_receive, int)
(struct kp_worker *worker, uint64_t timeout, struct kp_cursor *message, struct kp_error *err)
{
	int status = __real_kp_worker_receive(worker, 60 * KP_SECOND, message, err);
	skipped_time += KP_SECOND;
	if (status || message->left)
		return status;
	require(kp_vec_push(&timeouts, timeout));
	return __real_kp_worker_receive(worker, KP_MILLISECOND, message, err);
}

struct scenario {
	const char *name;
	const char *problem; /* NULL if the lookup must succeed */
};

static void check(const struct scenario *scenarios, size_t count)
{
	static const char map[] = "1000 10 named\n";
	KP_AUTO_CLOSE int fd = kp_memfd_from(map, strlen(map));
	struct kp_elf dwarf = { .fd = fd };
	struct kp_lookup lookups[MAX_LOOKUPS];
	struct kp_strings *strings = kp_strings_create();
	for (size_t i = 0; i < count; i++) {
		lookups[i] = (struct kp_lookup){ .kind = KP_LOOKUP_JIT, .jit_fd = fd };
		lookups[i].name = scenarios[i].name;
		lookups[i].extras.lines = is(&lookups[i], "crash in lines");
		lookups[i].dwarf = &dwarf;
		require(kp_vec_push(&lookups[i].queries,
				    (struct kp_address_query){ .address = ADDRESS }));
	}
	kp_lookups_run(lookups, count, NULL, strings, (struct kp_lookup_progress){ 0 });

	for (size_t i = 0; i < count; i++) {
		struct kp_lookup *lookup = &lookups[i];
		assert_int_equal(lookup->queries.items[0].function,
				 scenarios[i].problem ? KP_NONE : 0);
		if (scenarios[i].problem)
			assert_contains(lookup->problem, scenarios[i].problem);
		else
			assert_string_equal(lookup->functions.items[0].name, "named");
		kp_lookup_deinit(lookup);
	}
	kp_strings_destroy(strings);
}

TEST(a_failure_affects_only_its_own_lookup)
{
	static const struct scenario scenarios[] = {
		{ "crash", "crashed" },     { "sound", NULL },
		{ "hang", "took over" },    { "sound", NULL },
		{ "exit", "ended early" },  { "garble", "garbled" },
		{ "sound", NULL },          { "dawdle", "took over 150 s" },
		{ "crash in lines", NULL }, { "sound", NULL },
		{ "crash", "crashed" },
	};
	check(scenarios, KP_COUNT(scenarios));
	kp_vec_deinit(&timeouts);
}

TEST(many_files_that_hang_do_not_add_up_to_a_long_wait)
{
	struct scenario scenarios[MAX_LOOKUPS];
	for (size_t i = 0; i < MAX_LOOKUPS; i++)
		scenarios[i] = i % 2 ? (struct scenario){ "sound", NULL }
				     : (struct scenario){ "hang", "took over" };
	check(scenarios, KP_COUNT(scenarios));
	require(timeouts.count == MAX_LOOKUPS / 2);
	assert_int_equal(timeouts.items[0], 30 * KP_SECOND);
	assert_int_equal(*kp_vec_last(&timeouts), 2 * KP_SECOND);
	kp_vec_deinit(&timeouts);
}

RUN_TESTS(cmocka_unit_test(a_failure_affects_only_its_own_lookup),
	  cmocka_unit_test(many_files_that_hang_do_not_add_up_to_a_long_wait))
