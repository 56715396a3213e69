/* Unwind tables are read with kprof's privileges, so all of them together have a cap. */
#include "unit.h"

#include "base/file.h"
#include "mock.h"
#include "space/stack/cfi_cache.h"

static int program;

MOCK(kp_mapped_files_descriptor, int)(struct kp_mapped_files *files, uint32_t module)
{
	(void)files, (void)module;
	return program;
}

MOCK(kp_fde_table_size, size_t)(const struct kp_fde_table *table)
{
	assert_true(__real_kp_fde_table_size(table) > kp_fde_table_bytes(table).left);
	return 200 << 20;
}

static bool is_read(struct kp_cfi_cache *rows, uint32_t module)
{
	struct kp_cfi_row row;
	return kp_cfi_cache_find(rows, module, 0, &(struct kp_frame_state){ .abi = &kp_x86_64_abi },
				 &row) ||
	       kp_cfi_cache_find(rows, module, 0, &(struct kp_frame_state){ .abi = &kp_arm64_abi },
				 &row);
}

TEST(at_the_cap_no_more_files_are_read_and_the_others_stay)
{
	program = kp_open_regular("/proc/self/exe");
	struct kp_cfi_cache *rows = kp_cfi_cache_create(NULL);
	require(rows && program >= 0);
	for (uint32_t module = 0; module < 5; module++)
		assert_int_equal(is_read(rows, module), module < 3);
	assert_true(is_read(rows, 0));
	kp_cfi_cache_destroy(rows);
	close(program);
}

RUN_TESTS(cmocka_unit_test(at_the_cap_no_more_files_are_read_and_the_others_stay))
