/* CFI is read while the ring buffers fill, so no FDE may take long to interpret. */
#include "unit.h"

#include <dwarf.h>

#include "code/unwind/cfi.h"

enum {
	CODE = 0x1000
};

/* Builds a CIE and an FDE, each padded to its size with DW_CFA_nop, and interprets them. */
static bool gives_rules(uint32_t cie_size, uint32_t fde_size)
{
	const struct {
		uint32_t length, id;
		uint8_t version, augmentation, code_factor, data_factor, return_register;
		uint8_t program[3];
	} cie = { cie_size - 4, 0, 1, 0, 1, 0x78, 16, { DW_CFA_def_cfa, 7, 8 } };
	const struct {
		uint32_t length, back;
		uint64_t start, size;
	} fde_header = { fde_size - 4, cie_size + 4, CODE, 16 };
	KP_AUTO_FREE uint8_t *bytes = calloc(cie_size + fde_size, 1);
	require(bytes);
	memcpy(bytes, &cie, sizeof cie);
	memcpy(bytes + cie_size, &fde_header, sizeof fde_header);

	const struct kp_elf elf = { .word_size = 8, .native_order = true };
	struct kp_frame_section section = { &elf, kp_cursor_make(bytes, cie_size + fde_size), 0,
					    true };
	struct kp_fde fde;
	struct kp_cfi_rules rules;
	return kp_fde_at(&section, cie_size, &fde) && kp_cfi_rules_at(&fde, bytes, CODE, &rules) &&
	       rules.cfa.offset == 8;
}

TEST(an_oversized_fde_or_cie_is_refused)
{
	assert_true(gives_rules(24, 32));
	assert_true(gives_rules(1024, 128 << 10));
	assert_false(gives_rules(1032, 32));
	assert_false(gives_rules(24, 129 << 10));
}

RUN_TESTS(cmocka_unit_test(an_oversized_fde_or_cie_is_refused))
