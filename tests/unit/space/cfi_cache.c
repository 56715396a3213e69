/* FDE tables are built with kprof's privileges, so their total size has a cap. */
#include "unit.h"

#include "base/file.h"
#include "mock.h"
#include "space/stack/cfi_cache.h"

static struct kp_open_file program;

MOCK(kp_mapped_files_get, const struct kp_open_file *)
(struct kp_mapped_files *files, uint32_t module)
{
	(void)files, (void)module;
	return &program;
}

MOCK(kp_fde_table_size, size_t)(const struct kp_fde_table *table)
{
	assert_true(__real_kp_fde_table_size(table) > kp_fde_table_bytes(table).left);
	return 200 << 20;
}

static bool is_read(struct kp_cfi_cache *cache, uint32_t module)
{
	struct kp_cfi_row row;
	struct kp_rules_query query = { .method = KP_BY_NO_FRAME };
	return kp_cfi_cache_find(cache, module, kp_abi_of(program.elf->machine), query, &row);
}

TEST(at_the_cap_no_table_is_added_and_existing_tables_stay)
{
	program.elf = kp_elf_from_fd(kp_open_regular("/proc/self/exe"));
	struct kp_cfi_cache *cache = kp_cfi_cache_create(NULL, NULL, NULL);
	require(cache && program.elf);
	for (uint32_t module = 0; module < 5; module++)
		assert_int_equal(is_read(cache, module), module < 3);
	assert_true(is_read(cache, 0));
	kp_cfi_cache_destroy(cache);
	kp_elf_release(program.elf);
}

RUN_TESTS(cmocka_unit_test(at_the_cap_no_table_is_added_and_existing_tables_stay))
