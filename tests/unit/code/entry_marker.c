/* entry_marker.c - the nops that a kernel patches into the entry of a function. */
#include "unit.h"

#include "code/isa/isa.h"

static size_t marker_size(uint32_t word, bool is_kernel)
{
	const struct kp_image image = { .is_kernel = is_kernel };
	return kp_x86_entry_marker(
		&(struct kp_code){ &image, (const uint8_t *)&word, sizeof word, 0x1000 });
}

TEST(each_form_of_a_sealed_endbr_is_not_padding)
{
	assert_int_equal(marker_size(0x001f0f66, true), 4);
	assert_int_equal(marker_size(0xd6401f0f, true), 4);
}

TEST(an_ordinary_nop_is_padding)
{
	assert_int_equal(marker_size(0x00401f0f, true), 0);
	assert_int_equal(marker_size(0xd6401f0f, false), 0);
}

RUN_TESTS(cmocka_unit_test(each_form_of_a_sealed_endbr_is_not_padding),
	  cmocka_unit_test(an_ordinary_nop_is_padding))
