/* thread_states.c - orders of scheduler events that no workload can force; and the pid filter. */
#include "unit.h"

#include "capture/sched/pid_filter.h"
#include "session/wakeups/thread_states.h"

enum {
	TIMEOUT = 100
};

struct step {
	enum kp_sched_event_kind kind;
	uint64_t time;
};

struct outcome {
	struct kp_wait_row woken, still_blocked;
	uint64_t lost, partial;
};

/* The sleeper is this thread, which /proc shows as running. Every waker is a timer. */
static struct outcome play(uint64_t blocks, const struct step *steps)
{
	struct kp_error err;
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	KP_AUTO(kp_waits_deinit) struct kp_waits waits = { 0 };
	struct kp_wait_options options = { 0 };
	struct kp_target target = { 0 };
	struct kp_debug_paths debug_paths = { 0 };
	require(kp_profile_init(&profile, &err) == 0 &&
		kp_waits_init(&waits, &options, 0, &err) == 0);
	struct kp_machine *machine = kp_machine_create(&target, KP_KERNEL_UNSAMPLED, &debug_paths,
						       &profile.catalog, &err);
	struct kp_thread_states states;
	require(machine &&
		kp_thread_states_init(&states, &waits, machine, &profile.catalog, 0, &err) == 0);

	struct kp_sched_event_sink sink = kp_thread_states_sink(&states);
	struct kp_record sample = { .pid = (uint32_t)getpid(), .tid = (uint32_t)getpid() };
	for (; steps->time; steps++) {
		struct kp_sched_event event = { steps->kind,          steps->time,
						sample.tid,           &sample,
						KP_WAKEUP_TIMER,      "",
						steps->time + TIMEOUT };
		assert_int_equal(sink.handle(sink.context, &event, &err), 0);
		assert_int_equal(kp_thread_states_read_proc(&states, &err), 0);
	}
	assert_int_equal(kp_thread_states_finish(&states, 1000, blocks, &err), 0);
	kp_thread_states_deinit(&states);
	kp_machine_destroy(machine);

	struct outcome outcome = { .lost = waits.lost, .partial = waits.partial };
	for (size_t i = 0; i < waits.rows.count; i++) {
		const struct kp_wait_row *row = kp_waits_row(&waits, i);
		kp_wait_row_add(row->wakeups ? &outcome.woken : &outcome.still_blocked, row);
	}
	return outcome;
}

#define PLAY(blocks, ...) play(blocks, (const struct step[]){ __VA_ARGS__, { 0 } })
#define AT(time, kind)                \
	{                             \
		KP_SCHED_##kind, time \
	}

static void assert_woken(struct outcome outcome, uint64_t wakeups, uint64_t blocked, uint64_t delay)
{
	assert_int_equal(outcome.woken.wakeups, wakeups);
	assert_int_equal(outcome.woken.blocked, blocked);
	assert_int_equal(outcome.woken.delay, delay);
}

TEST(a_duplicate_event_counts_once)
{
	struct outcome outcome = PLAY(2, AT(10, BLOCKS), AT(10, BLOCKS), AT(11, LEAVES),
				      AT(50, WOKEN), AT(50, WOKEN), AT(57, RUNS), AT(57, RUNS));
	assert_woken(outcome, 1, 40, 7);
	assert_int_equal(outcome.lost, 0);
}

TEST(a_wait_whose_end_is_missing_is_lost)
{
	struct outcome outcome = PLAY(2, AT(10, BLOCKS), AT(11, LEAVES), AT(30, BLOCKS),
				      AT(31, LEAVES), AT(50, WOKEN), AT(57, RUNS));
	assert_woken(outcome, 1, 20, 7);
	assert_int_equal(outcome.lost, 1);
}

TEST(a_thread_can_be_woken_on_its_way_to_sleep)
{
	assert_woken(PLAY(1, AT(9, WOKEN), AT(10, BLOCKS), AT(11, LEAVES), AT(15, RUNS)), 1, 0, 5);
}

TEST(waking_a_thread_that_did_not_block_is_not_counted)
{
	assert_woken(PLAY(0, AT(1, WATCHED), AT(9, WOKEN), AT(20, LEAVES), AT(30, RUNS)), 0, 0, 0);

	struct outcome outcome = PLAY(1, AT(9, WOKEN), AT(400, BLOCKS), AT(401, LEAVES));
	assert_woken(outcome, 0, 0, 0);
	assert_int_equal(outcome.still_blocked.blocked, 600);
}

TEST(a_wait_from_before_the_run_needs_a_wakeup)
{
	struct outcome outcome = PLAY(0, AT(5, WATCHED), AT(50, WOKEN), AT(52, RUNS));
	assert_woken(outcome, 1, 45, 2);
	assert_int_equal(outcome.partial, 1);
	assert_woken(PLAY(0, AT(5, WATCHED), AT(52, RUNS)), 0, 0, 0);
	assert_int_equal(PLAY(0, AT(5, WATCHED)).still_blocked.blocked, 0);
}

TEST(a_thread_that_has_yet_to_run_is_delayed_to_the_end)
{
	assert_woken(PLAY(1, AT(10, BLOCKS), AT(900, WOKEN)), 1, 890, 100);
}

TEST(an_unseen_wakeup_is_a_timeout_only_if_that_expired)
{
	assert_woken(PLAY(1, AT(8, SETS_TIMEOUT), AT(10, BLOCKS), AT(111, RUNS)), 1, 98, 3);
	assert_woken(PLAY(1, AT(8, SETS_TIMEOUT), AT(10, BLOCKS), AT(60, RUNS)), 1, 50, 0);
	assert_woken(PLAY(1, AT(8, SETS_TIMEOUT), AT(10, BLOCKS), AT(20, WOKEN), AT(111, RUNS)), 1,
		     10, 91);
}

TEST(no_wait_spans_lost_records)
{
	struct outcome outcome =
		PLAY(8, AT(10, BLOCKS), AT(500, GAP), AT(520, WOKEN), AT(523, RUNS));
	assert_woken(outcome, 1, 20, 3);
	assert_int_equal(outcome.lost, 7);
}

static void add_wait(struct kp_waits *waits, uint32_t sleeper, uint64_t address, uint64_t blocked)
{
	struct kp_site site = { .address = address };
	require(kp_waits_add(waits, &(struct kp_wait){ .pair.sleeper = sleeper,
						       .blocked = blocked,
						       .ended = true,
						       .sleeper_stack = { &site, 1, 0 } }));
}

TEST(only_the_longest_of_similar_waits_is_kept)
{
	struct kp_error err;
	const struct kp_wait_options options = { .stacks = true, .examples = 3 };
	KP_AUTO(kp_waits_deinit) struct kp_waits waits;
	require(kp_waits_init(&waits, &options, 0, &err) == 0);
	add_wait(&waits, 1, 0x10, 5);
	add_wait(&waits, 2, 0x20, 10);
	add_wait(&waits, 2, 0x10, 7);
	require(waits.longest.count == 2);
	assert_int_equal(waits.longest.items[0].wait.blocked, 5);
	add_wait(&waits, 2, 0x10, 20);
	require(waits.longest.count == 1);
	assert_int_equal(waits.longest.items[0].wait.blocked, 20);
}

static void assert_filter(kp_pids tids, struct kp_pid_counter counter, const char *expected)
{
	KP_AUTO_FREE char *filter = kp_pid_filter("pid", &tids, counter);
	assert_string_equal(filter, expected);
}

TEST(a_pid_filter_has_the_threads_and_the_next_pids)
{
	kp_pids tids = { (pid_t[]){ 9000, 12, 11, 13 }, 4, 0 };
	assert_filter((kp_pids){ 0 }, (struct kp_pid_counter){ 0 }, "pid < 0");
	assert_filter(tids, (struct kp_pid_counter){ 0 }, "(pid >= 11 && pid < 14) || pid == 9000");
	assert_filter(tids, (struct kp_pid_counter){ 8999, 32768 },
		      "(pid >= 11 && pid < 14) || (pid >= 9000 && pid < 25384)");
	assert_filter((kp_pids){ 0 }, (struct kp_pid_counter){ 32000, 32768 },
		      "(pid >= 300 && pid < 15916) || (pid >= 32001 && pid < 48385)");
}

TEST(a_pid_filter_is_short_for_any_threads)
{
	KP_AUTO_VEC kp_pids tids = { 0 };
	for (pid_t i = 0; i < 2000; i++)
		require(kp_vec_push(&tids, 1000000 + i / 50 * 50000 + i % 50 * 3));
	KP_AUTO_FREE char *filter = kp_pid_filter("pid", &tids, (struct kp_pid_counter){ 0 });
	require(filter);
	assert_in_range(strlen(filter), 1, 1700);
	assert_contains(filter, "(pid >= 1000000 && pid < 1000148) || (pid >= 1050000 ");
	assert_contains(filter, "pid < 2950148)");
}

RUN_TESTS(cmocka_unit_test(only_the_longest_of_similar_waits_is_kept),
	  cmocka_unit_test(a_duplicate_event_counts_once),
	  cmocka_unit_test(a_wait_whose_end_is_missing_is_lost),
	  cmocka_unit_test(a_thread_can_be_woken_on_its_way_to_sleep),
	  cmocka_unit_test(waking_a_thread_that_did_not_block_is_not_counted),
	  cmocka_unit_test(a_wait_from_before_the_run_needs_a_wakeup),
	  cmocka_unit_test(a_thread_that_has_yet_to_run_is_delayed_to_the_end),
	  cmocka_unit_test(an_unseen_wakeup_is_a_timeout_only_if_that_expired),
	  cmocka_unit_test(no_wait_spans_lost_records),
	  cmocka_unit_test(a_pid_filter_has_the_threads_and_the_next_pids),
	  cmocka_unit_test(a_pid_filter_is_short_for_any_threads))
