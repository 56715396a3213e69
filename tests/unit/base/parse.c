#include "unit.h"

#include "base/clock.h"
#include "base/cpuset.h"
#include "base/parse.h"

TEST(durations)
{
	static const struct {
		const char *text;
		uint64_t microseconds;
	} good[] = { { "30", 30000000 },   { "2.5", 2500000 },  { ".1", 100000 },
		     { "500ms", 500000 },  { "2m", 120000000 }, { " 3 s\r", 3000000 },
		     { "1H", 3600000000 }, { "7us", 7 } };
	static const char *const bad[] = { "",    "s",    "-1",    "+1",
					   "1e3", "0x10", "nan",   "inf",
					   "1,5", "1..",  "1m30s", "99999999999999999999" };
	struct kp_error err;
	uint64_t value;
	for (size_t i = 0; i < KP_COUNT(good); i++) {
		assert_int_equal(kp_parse_duration(good[i].text, &value, &err), 0);
		assert_int_equal(value, good[i].microseconds * KP_MICROSECOND);
	}
	for (size_t i = 0; i < KP_COUNT(bad); i++)
		assert_int_equal(kp_parse_duration(bad[i], &value, &err), -1);
}

TEST(sizes)
{
	struct kp_error err;
	uint64_t value;
	assert_true(kp_parse_size("0x40", &value, &err) == 0 && value == 64);
	assert_true(kp_parse_size("1.5k", &value, &err) == 0 && value == 1536);
	assert_true(kp_parse_size("2MiB", &value, &err) == 0 && value == 2 << 20);
	assert_int_equal(kp_parse_size("1.5", &value, &err), -1);
}

TEST(numbers)
{
	static const char *const bad[] = { "", "-1", "11", "0", "5x", "a", "18446744073709551621" };
	struct kp_error err;
	uint64_t value;
	assert_true(kp_parse_number("010", 1, 10, &value, &err) == 0 && value == 10);
	for (size_t i = 0; i < KP_COUNT(bad); i++)
		assert_int_equal(kp_parse_number(bad[i], 1, 10, &value, &err), -1);
}

TEST(cpu_lists)
{
	struct kp_error err;
	struct kp_cpuset set = { 0 };
	assert_int_equal(kp_cpuset_parse(&set, "62-64, 8191,0\n", &err), 0);
	const uint32_t expected[] = { 0, 62, 63, 64, 8191 };
	assert_int_equal(kp_cpuset_count(&set), KP_COUNT(expected));
	for (uint32_t i = 0, cpu = 0; i < KP_COUNT(expected); i++, cpu++) {
		cpu = kp_cpuset_next(&set, cpu);
		assert_int_equal(cpu, expected[i]);
	}
	assert_int_equal(kp_cpuset_parse(&set, "1,,2", &err), -1);
	assert_int_equal(kp_cpuset_parse(&set, "8192", &err), -1);
}

RUN_TESTS(cmocka_unit_test(durations), cmocka_unit_test(sizes), cmocka_unit_test(numbers),
	  cmocka_unit_test(cpu_lists))
