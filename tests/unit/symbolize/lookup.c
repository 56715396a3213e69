/* Whatever befalls the worker over one file costs that file's names, and no other's. Each lookup's
 * name says what is to befall it. */
#include "unit.h"

#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process/worker.h"
#include "mock.h"
#include "symbolize/worker.h"

enum {
	ADDRESS = 0x1008,
	MOST_LOOKUPS = 16,
};

static KP_VEC(uint64_t) patiences; /* that ran out */
static uint64_t skipped_time;

static bool is(const struct kp_lookup *lookup, const char *fate)
{
	return strcmp(lookup->name, fate) == 0;
}

MOCK(kp_worker_serve, void)(const struct kp_lookup *lookup, struct kp_reply *reply)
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
		fputc(KP_TAG_PROBE, reply->out);
	else
		__real_kp_worker_serve(lookup, reply);
}

MOCK(clock_gettime, int)(clockid_t clock, struct timespec *time)
{
	int status = __real_clock_gettime(clock, time);
	*time = kp_timespec(kp_nanoseconds(*time) + skipped_time);
	return status;
}

/* So that the test need not wait, each message takes a second by the clock above, and an empty one
 * says that the worker is about to hang. */
MOCK(kp_worker_receive, int)
(struct kp_worker *worker, uint64_t patience, struct kp_cursor *message, struct kp_error *err)
{
	int status = __real_kp_worker_receive(worker, 60 * KP_SECOND, message, err);
	skipped_time += KP_SECOND;
	if (status || message->left)
		return status;
	require(kp_vec_push(&patiences, patience));
	return __real_kp_worker_receive(worker, KP_MILLISECOND, message, err);
}

struct fate {
	const char *name;
	const char *problem; /* NULL if it is to be named */
};

static void check(const struct fate *fates, size_t count)
{
	static const char map[] = "1000 10 named\n";
	KP_AUTO_CLOSE int fd = kp_memfd_from(map, strlen(map));
	struct kp_lookup lookups[MOST_LOOKUPS];
	struct kp_strings *strings = kp_strings_create();
	for (size_t i = 0; i < count; i++) {
		lookups[i] = kp_lookup_make(KP_LOOKUP_JIT);
		lookups[i].name = fates[i].name;
		lookups[i].fd = fd;
		lookups[i].extras.lines = is(&lookups[i], "crash in lines");
		lookups[i].dwarf_fd = fd;
		require(kp_vec_push(&lookups[i].queries,
				    (struct kp_address_query){ .address = ADDRESS }));
	}
	kp_lookups_run(lookups, count, strings, (struct kp_lookup_progress){ 0 });

	for (size_t i = 0; i < count; i++) {
		struct kp_lookup *lookup = &lookups[i];
		assert_int_equal(lookup->queries.items[0].function, fates[i].problem ? KP_NONE : 0);
		if (fates[i].problem)
			assert_contains(lookup->problem, fates[i].problem);
		else
			assert_string_equal(lookup->functions.items[0].name, "named");
		kp_lookup_deinit(lookup);
	}
	kp_strings_destroy(strings);
}

TEST(a_failure_costs_only_its_own_names)
{
	static const struct fate fates[] = {
		{ "crash", "crashed" },     { "sound", NULL },
		{ "hang", "took over" },    { "sound", NULL },
		{ "exit", "ended early" },  { "garble", "garbled" },
		{ "sound", NULL },          { "dawdle", "took over 150 s" },
		{ "crash in lines", NULL }, { "sound", NULL },
		{ "crash", "crashed" },
	};
	check(fates, KP_COUNT(fates));
	kp_vec_deinit(&patiences);
}

TEST(many_files_that_hang_do_not_add_up_to_a_long_wait)
{
	struct fate fates[MOST_LOOKUPS];
	for (size_t i = 0; i < MOST_LOOKUPS; i++)
		fates[i] = i % 2 ? (struct fate){ "sound", NULL }
				 : (struct fate){ "hang", "took over" };
	check(fates, KP_COUNT(fates));
	require(patiences.count == MOST_LOOKUPS / 2);
	assert_int_equal(patiences.items[0], 30 * KP_SECOND);
	assert_int_equal(*kp_vec_last(&patiences), 2 * KP_SECOND);
	kp_vec_deinit(&patiences);
}

RUN_TESTS(cmocka_unit_test(a_failure_costs_only_its_own_names),
	  cmocka_unit_test(many_files_that_hang_do_not_add_up_to_a_long_wait))
