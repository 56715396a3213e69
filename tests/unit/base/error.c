#include "unit.h"

#include <errno.h>

#include "base/error.h"
#include "base/text.h"

TEST(a_prefix_keeps_the_hint_and_errnum)
{
	struct kp_error err;
	kp_error_set(&err, ENOENT, "cannot open %s", "b");
	kp_hint(&err, "Make it.");
	assert_int_equal(kp_fail_prefix(&err, "line %d", 3), -1);
	assert_string_equal(err.text, "line 3: cannot open b: No such file or directory");
	assert_string_equal(err.hint, "Make it.");
	assert_int_equal(err.errnum, ENOENT);
}

TEST(neither_the_object_nor_the_cause_is_pushed_out)
{
	struct kp_error err;
	kp_error_set(&err, 0, "it is empty");
	kp_error_prefix(&err, "cannot read %01000d", 0);
	assert_true(kp_starts_with(err.text, "cannot read 000"));
	assert_true(kp_ends_with(err.text, "000: it is empty"));

	kp_error_prefix(&err, "line 3");
	assert_true(kp_starts_with(err.text, "line 3: cannot read 000"));
}

RUN_TESTS(cmocka_unit_test(a_prefix_keeps_the_hint_and_errnum),
	  cmocka_unit_test(neither_the_object_nor_the_cause_is_pushed_out))
