/* significance.c - false alarms and sensitivity of the test that kprof diff uses. */
#include "unit.h"

#include <stdlib.h>

#include "report/query/significance.h"

enum {
	ROWS = 60,
	TRIALS = 300
};

/* Shares that fall off as those of a real profile do. */
static void sample(uint64_t hits, unsigned short seed[3], struct kp_proportion *shares)
{
	for (size_t row = 0; row < ROWS; row++)
		shares[row] = (struct kp_proportion){ 0, hits };
	for (uint64_t hit = 0; hit < hits; hit++) {
		double position = erand48(seed);
		shares[(size_t)(ROWS * position * position * position)].percent +=
			100.0 / (double)hits;
	}
}

static unsigned int count_false_alarms(uint64_t old_hits, uint64_t new_hits)
{
	unsigned short seed[3] = { 1, 2, 3 };
	unsigned int alarms = 0;
	for (int trial = 0; trial < TRIALS; trial++) {
		struct kp_proportion old[ROWS];
		struct kp_proportion new[ROWS];
		sample(old_hits, seed, old);
		sample(new_hits, seed, new);
		bool alarm = false;
		for (size_t row = 0; row < ROWS; row++)
			alarm |= kp_exceeds_noise(old[row], new[row], ROWS);
		alarms += alarm;
	}
	return alarms;
}

TEST(the_same_work_seldom_alarms)
{
	assert_in_range(count_false_alarms(5000, 5000), 1, TRIALS / 20);
	assert_in_range(count_false_alarms(20000, 100), 0, TRIALS / 20);
}

TEST(the_changes_that_the_manual_promises_are_found)
{
	struct kp_proportion ten = { 10, 10000 };
	assert_true(kp_exceeds_noise(ten, (struct kp_proportion){ 11.6, 10000 }, 100));
	assert_true(kp_exceeds_noise((struct kp_proportion){ 1.6, 10000 },
				     (struct kp_proportion){ 1, 10000 }, 100));
	assert_false(kp_exceeds_noise(ten, (struct kp_proportion){ 11, 10000 }, 100));
	assert_true(kp_exceeds_noise(ten, (struct kp_proportion){ 11, 10000 }, 1));
}

TEST(extremes)
{
	assert_true(kp_exceeds_noise((struct kp_proportion){ 0, 50 },
				     (struct kp_proportion){ 100, 50 }, 10));
	assert_false(kp_exceeds_noise((struct kp_proportion){ 100, 50 },
				      (struct kp_proportion){ 100, 9 }, 1));
	assert_false(kp_exceeds_noise((struct kp_proportion){ 0, 100000 },
				      (struct kp_proportion){ 0.1, 1000 }, 2));
	assert_false(kp_exceeds_noise((struct kp_proportion){ 0, 0 },
				      (struct kp_proportion){ 100, 50 }, 1));
}

RUN_TESTS(cmocka_unit_test(the_same_work_seldom_alarms),
	  cmocka_unit_test(the_changes_that_the_manual_promises_are_found),
	  cmocka_unit_test(extremes))
