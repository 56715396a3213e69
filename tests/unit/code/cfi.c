/* Unwind records are read while the rings fill, so no record may take long. */
#include "unit.h"

#include <dwarf.h>

#include "code/unwind/cfi.h"

enum {
	CODE = 0x1000
};

/* Of a common entry and a record, each filled out with DW_CFA_nop to its size. */
static bool gives_rules(uint32_t common_size, uint32_t record_size)
{
	const struct {
		uint32_t length, id;
		uint8_t version, augmentation, code_factor, data_factor, return_register;
		uint8_t program[3];
	} common = { common_size - 4, 0, 1, 0, 1, 0x78, 16, { DW_CFA_def_cfa, 7, 8 } };
	const struct {
		uint32_t length, back;
		uint64_t start, size;
	} head = { record_size - 4, common_size + 4, CODE, 16 };
	KP_AUTO_FREE uint8_t *bytes = calloc(common_size + record_size, 1);
	require(bytes);
	memcpy(bytes, &common, sizeof common);
	memcpy(bytes + common_size, &head, sizeof head);

	const struct kp_elf elf = { .word_size = 8, .native_order = true };
	struct kp_frame_section section = { &elf, kp_cursor_make(bytes, common_size + record_size),
					    0, true };
	struct kp_fde record;
	struct kp_cfi_rules rules;
	return kp_fde_at(&section, common_size, &record) &&
	       kp_cfi_rules_at(&record, bytes, CODE, &rules) && rules.frame.offset == 8;
}

TEST(a_record_has_a_limit_and_so_has_its_common_entry)
{
	assert_true(gives_rules(24, 32));
	assert_true(gives_rules(1024, 128 << 10));
	assert_false(gives_rules(1032, 32));
	assert_false(gives_rules(24, 129 << 10));
}

RUN_TESTS(cmocka_unit_test(a_record_has_a_limit_and_so_has_its_common_entry))
