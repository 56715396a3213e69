/* series.c - the readings of kprof stat: their timing, multiplexed estimates, and output. */
#include "unit.h"

#include "base/text.h"
#include "report/stat/rows.h"

static struct kp_sampling wanted = {
	.events = { { .name = "cpu/event=1,umask=2/", .attr.type = PERF_TYPE_RAW },
		    { .name = "energy", .attr.type = 12, .scale = 0x1p-32, .unit = "Joules" } },
	.event_count = 2,
	.user_mode = true,
	.kernel_mode = true,
};

static void start(struct kp_series *series)
{
	struct kp_error err;
	struct kp_series_options options = { .interval = KP_MILLISECOND };
	struct kp_cpuset online;
	require(kp_cpuset_online(&online, &err) == 0);
	require(kp_series_init(series, &wanted, &online, options, &err) == 0);
	series->profile.run = (struct kp_run){ .host = "host",
					       .kernel = "6.1",
					       .machine = "x86_64",
					       .command_line = "kprof",
					       .target = "all" };
	for (size_t i = 0; i < wanted.event_count; i++)
		series->profile.events[series->profile.event_count++].name = wanted.events[i].name;
	series->may_be_scaled = true;
}

static void add(struct kp_series *series, uint64_t microseconds, struct kp_count_delta first)
{
	const struct kp_count_delta counts[] = { first, { UINT64_C(1) << 30, 1, 1, true } };
	uint64_t time = microseconds * KP_MICROSECOND;
	require(kp_series_add(series, time, time, counts));
}

static char *written(const struct kp_series *series, const char *name)
{
	char *text;
	size_t size;
	struct kp_error err;
	const struct kp_format *format = kp_format_find(name);
	struct kp_writer writer = { .out = open_memstream(&text, &size),
				    .width = KP_DEFAULT_WIDTH };
	require(writer.out && kp_write_readings(series, format, true, &writer, &err) == 0);
	require(!kp_format_has(format, KP_FORMAT_HUMAN) ||
		kp_write_totals(series, &writer, &err) == 0);
	require(kp_close_memstream(writer.out, &text));
	return text;
}

TEST(a_late_reading_does_not_move_the_grid)
{
	KP_AUTO(kp_series_deinit) struct kp_series series;
	start(&series);
	const uint64_t times[] = { 1900, 2000, 5100, 6999, 7500, 7600 };
	const uint64_t missed[] = { 0, 0, 2, 0, 0, 0 };
	const uint64_t due[] = { 2, 3, 6, 7, 8, 8 };
	for (size_t i = 0; i < KP_COUNT(times); i++) {
		add(&series, times[i], (struct kp_count_delta){ 0 });
		assert_int_equal(series.ticks.items[i].missed, missed[i]);
		assert_int_equal(kp_series_due(&series), due[i] * KP_MILLISECOND);
	}
}

TEST(an_event_without_a_counter_keeps_its_rate)
{
	struct kp_counter counter = { .rate = -1 };
	struct kp_count_delta asleep = kp_counter_advance(&counter, 0, 0, 0);
	assert_true(asleep.known && asleep.value == 0 && !kp_count_delta_is_scaled(&asleep));
	assert_false(kp_counter_advance(&counter, 0, 100, 0).known);

	struct kp_count_delta shared = kp_counter_advance(&counter, 50, 100, 25);
	assert_true(shared.known && shared.value == 200 && kp_count_delta_is_scaled(&shared));
	assert_int_equal(kp_counter_advance(&counter, 50, 10, 0).value, 20);
	assert_int_equal(kp_counter_advance(&counter, 57, 100, 100).value, 7);
}

TEST(a_count_that_dips_is_not_counted_again)
{
	struct kp_counter counter = { .count = 100 };
	assert_int_equal(kp_counter_advance(&counter, 90, 1, 1).value, 0);
	assert_int_equal(kp_counter_advance(&counter, 105, 1, 1).value, 5);
}

TEST(units_and_estimates_are_shown)
{
	KP_AUTO(kp_series_deinit) struct kp_series series;
	start(&series);
	add(&series, 1000, (struct kp_count_delta){ 0, 10, 0, false });
	add(&series, 2000, (struct kp_count_delta){ 1200, 10, 5, true });
	add(&series, 4000, (struct kp_count_delta){ 34, 10, 10, true });

	KP_AUTO_FREE char *csv = written(&series, "csv");
	assert_string_equal(csv,
			    "time,interval,missed,\"cpu/event=1,umask=2/\",energy,scaled\n"
			    "0.001000000,0.001000000,0,,0.250000000,\"cpu/event=1,umask=2/\"\n"
			    "0.002000000,0.001000000,0,1200,0.250000000,\"cpu/event=1,umask=2/\"\n"
			    "0.004000000,0.002000000,1,34,0.250000000,\n");
	KP_AUTO_FREE char *text = written(&series, "text");
	assert_contains(text, " ~1,200 ");
	assert_contains(text, " ~1,234 ");
	assert_contains(text, "0.750000  Joules  187.500  Watts");
	assert_contains(text, "1 of 4 ticks were missed");
}

TEST(a_long_plot_is_small_and_keeps_its_spike)
{
	KP_AUTO(kp_series_deinit) struct kp_series series;
	start(&series);
	for (uint64_t tick = 1; tick <= 100000; tick++)
		add(&series, tick * 1000,
		    (struct kp_count_delta){ tick == 777 ? 8000 : 1, 1, 1, true });
	KP_AUTO_FREE char *svg = written(&series, "svg");
	assert_in_range(strlen(svg), 1000, 100000);
	assert_contains(svg, ">8,000,000<");
}

RUN_TESTS(cmocka_unit_test(a_late_reading_does_not_move_the_grid),
	  cmocka_unit_test(an_event_without_a_counter_keeps_its_rate),
	  cmocka_unit_test(a_count_that_dips_is_not_counted_again),
	  cmocka_unit_test(units_and_estimates_are_shown),
	  cmocka_unit_test(a_long_plot_is_small_and_keeps_its_spike))
