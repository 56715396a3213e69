#include "unit.h"

#include "base/clock.h"
#include "space/kernel/regions.h"

#define MS KP_MILLISECOND

static const char first[] = "first";
static const char second[] = "second";

/* Applies a listing at time `to` with this one module, or none. The previous one was at `from`. */
static void list_module(struct kp_regions *regions, const char *name, struct kp_range code,
			uint64_t from, uint64_t to)
{
	KP_AUTO_VEC kp_region_list list = { 0 };
	require(!name || kp_vec_push(&list, kp_region_make(KP_REGION_MODULE, name, code)));
	struct kp_region_listing listing = {
		.kind = KP_REGION_MODULE, .list = &list, .previous = from, .time = to
	};
	require(kp_regions_update(regions, listing));
}

static const char *name_at(const struct kp_regions *regions, uint64_t address, uint64_t time)
{
	const struct kp_region *region = kp_regions_find(regions, address, time);
	return region ? region->name : NULL;
}

static const struct kp_range code_range = { 0x1000, 0x3000 };

TEST(queued_samples_find_an_unloaded_module)
{
	KP_AUTO(kp_regions_deinit) struct kp_regions regions = { 0 };
	list_module(&regions, first, code_range, 0, 100 * MS);
	list_module(&regions, NULL, code_range, 100 * MS, 200 * MS);
	assert_ptr_equal(name_at(&regions, 0x2000, 150 * MS), first);
	assert_null(name_at(&regions, 0x2000, 200 * MS));
	assert_null(name_at(&regions, 0x3000, 150 * MS));
}

TEST(an_ambiguous_address_goes_to_neither_module)
{
	KP_AUTO(kp_regions_deinit) struct kp_regions regions = { 0 };
	list_module(&regions, first, code_range, 0, 100 * MS);
	list_module(&regions, second, code_range, 100 * MS, 200 * MS);
	assert_ptr_equal(name_at(&regions, 0x2000, 50 * MS), first);
	assert_null(name_at(&regions, 0x2000, 150 * MS));
	assert_ptr_equal(name_at(&regions, 0x2000, 250 * MS), second);
}

TEST(a_long_wait_between_lists_could_hide_anything)
{
	KP_AUTO(kp_regions_deinit) struct kp_regions regions = { 0 };
	list_module(&regions, first, code_range, 0, 2000 * MS);
	list_module(&regions, NULL, code_range, 2000 * MS, 4000 * MS);
	assert_null(name_at(&regions, 0x2000, 1000 * MS));
	assert_ptr_equal(name_at(&regions, 0x2000, 2000 * MS), first);
	assert_null(name_at(&regions, 0x2000, 3000 * MS));
}

TEST(the_ambiguity_lasts_until_the_next_list)
{
	KP_AUTO(kp_regions_deinit) struct kp_regions regions = { 0 };
	list_module(&regions, first, code_range, 0, 100 * MS);
	list_module(&regions, second, code_range, 100 * MS, 2000 * MS);
	for (uint64_t time = 100 * MS; time < 2000 * MS; time += 100 * MS)
		assert_null(name_at(&regions, 0x2000, time));
}

TEST(a_program_ends_a_module_whose_size_overlaps_it)
{
	KP_AUTO(kp_regions_deinit) struct kp_regions regions = { 0 };
	const struct kp_range program = { 0x2000, 0x2040 };
	list_module(&regions, first, code_range, 0, MS);
	require(kp_regions_add(&regions, kp_region_make(KP_REGION_PROGRAM, second, program)));
	assert_ptr_equal(name_at(&regions, 0x203f, MS), second);
	assert_null(name_at(&regions, 0x2040, MS));
	kp_regions_remove(&regions, program);
	assert_int_equal(regions.present.count, 1);
}

RUN_TESTS(cmocka_unit_test(queued_samples_find_an_unloaded_module),
	  cmocka_unit_test(an_ambiguous_address_goes_to_neither_module),
	  cmocka_unit_test(a_long_wait_between_lists_could_hide_anything),
	  cmocka_unit_test(the_ambiguity_lasts_until_the_next_list),
	  cmocka_unit_test(a_program_ends_a_module_whose_size_overlaps_it))
