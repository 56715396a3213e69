/* merge.c - what two profiles share when they are merged. */
#include "unit.h"

#include "profile/transform/merge.h"

/* Adds a profile of a kernel at `text_start`, with one hit in a named function and one in an
 * unnamed function. */
static void add_boot(struct kp_merger *merger, uint64_t text_start, const char *unnamed)
{
	struct kp_error err;
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	require(kp_profile_init(&profile, &err) == 0);
	profile.run = (struct kp_run){ "host", "6.1", "aarch64", 1, "", "", .duration = 1 };
	profile.events[profile.event_count++].name = "cpu-clock";
	require(kp_catalog_add_module(&profile.catalog, KP_MODULE_KERNEL, "[kernel]", "") == 0);
	profile.catalog.modules.items[0].build_id = kp_build_id_make("kernel", 6);
	profile.catalog.modules.items[0].text_start = text_start;
	for (uint32_t i = 0; i < 2; i++) {
		uint64_t start = text_start + UINT64_C(0x100) * i;
		struct kp_function function = { start, start + 0x100, i ? unnamed : "schedule",
						i ? KP_NAME_NONE : KP_NAME_KALLSYMS,
						.bounded_by = KP_BOUNDS_DISASM };
		struct kp_bin bin = { { i, KP_NONE, KP_NONE, KP_NONE, KP_NONE, KP_NONE,
					.context = KP_CONTEXT_KERNEL },
				      { 1, 1, 0 } };
		require(kp_vec_push(&profile.functions, function) &&
			kp_vec_push(&profile.sites, (struct kp_site){ start + 8, .function = i }) &&
			kp_vec_push(&profile.bins, bin));
	}
	require(kp_merger_add(merger, &profile, &err) == 0);
}

TEST(a_kernel_at_two_addresses_is_one_module)
{
	struct kp_error err;
	KP_AUTO(kp_merger_destroy_p)
	struct kp_merger *merger = kp_merger_create(KP_DEFAULT_BIN_MEMORY);
	KP_AUTO(kp_profile_deinit) struct kp_profile sum = { 0 };
	require(merger);
	add_boot(merger, 0x10000, "sub_10100");
	add_boot(merger, 0x70000, "sub_70100");
	require(kp_merger_finish(merger, &sum, &err) == 0);

	assert_int_equal(sum.functions.count, 2);
	assert_int_equal(sum.bins.count, 4);
	KP_EACH(bin, &sum.bins) {
		bool first = kp_bin_site(&sum, bin)->address == 0x10008;
		assert_true(first || kp_bin_site(&sum, bin)->address == 0x10108);
		assert_string_equal(kp_bin_function(&sum, bin)->name,
				    first ? "schedule" : "sub_10100");
	}
}

static struct kp_profile make_run(const char *event, uint64_t duration)
{
	struct kp_error err;
	struct kp_profile profile;
	require(kp_profile_init(&profile, &err) == 0);
	profile.run = (struct kp_run){ "host", "6.1", "aarch64", 1, "", "", .duration = duration };
	profile.events[profile.event_count++].name = event;
	return profile;
}

/* Consumes both profiles. */
static struct kp_profile sum_of(struct kp_profile *first, struct kp_profile *second)
{
	struct kp_error err;
	struct kp_profile sum = { 0 };
	KP_AUTO(kp_merger_destroy_p) struct kp_merger *merger = kp_merger_create(0);
	require(merger && kp_merger_add(merger, first, &err) == 0 &&
		kp_merger_add(merger, second, &err) == 0 &&
		kp_merger_finish(merger, &sum, &err) == 0);
	kp_profile_deinit(first);
	kp_profile_deinit(second);
	return sum;
}

/* Adds a module that always has the same build id, with one unnamed function and its clue. */
static struct kp_module *add_copy(struct kp_profile *profile, const char *path)
{
	uint32_t index = kp_catalog_add_module(&profile->catalog, KP_MODULE_FILE, "job", path);
	struct kp_function function = { 0, 8, "sub_0", KP_NAME_NONE,
					.bounded_by = KP_BOUNDS_DISASM };
	require(index != KP_NONE && kp_vec_push(&profile->functions, function) &&
		kp_vec_push(&profile->sites,
			    (struct kp_site){ .module = index, .function = index }) &&
		kp_vec_push(&profile->clues, (struct kp_clue){ index, KP_CLUE_CALLER, "main", 0 }));
	profile->catalog.modules.items[index].build_id = kp_build_id_make("job", 3);
	return &profile->catalog.modules.items[index];
}

TEST(copies_of_a_file_share_clues_problem_and_package)
{
	struct kp_profile first = make_run("cycles", 1);
	struct kp_profile second = make_run("cycles", 1);
	add_copy(&first, "/a/job");
	add_copy(&first, "/b/job");
	struct kp_module *last = add_copy(&second, "/c/job");
	last->problem = "it is damaged";
	last->package = "jobs";
	KP_AUTO(kp_profile_deinit) struct kp_profile sum = sum_of(&first, &second);
	require(sum.catalog.modules.count == 1);
	assert_int_equal(sum.clues.count, 1);
	assert_string_equal(sum.catalog.modules.items->problem ?: "", "it is damaged");
	assert_string_equal(sum.catalog.modules.items->package ?: "", "jobs");
}

TEST(multiplexing_is_averaged_by_duration)
{
	struct kp_profile first = make_run("cycles", 1);
	struct kp_profile second = make_run("cycles", 3);
	first.events[0].multiplexed = 1;
	KP_AUTO(kp_profile_deinit) struct kp_profile sum = sum_of(&first, &second);
	assert_true(sum.events[0].multiplexed == 0.25);
	assert_int_equal(sum.run.duration, 4);
	assert_int_equal(sum.warnings.count, 0);
}

TEST(an_event_that_some_run_lacks_gets_a_warning)
{
	struct kp_profile first = make_run("cycles", 1);
	struct kp_profile second = make_run("instructions", 1);
	KP_AUTO(kp_profile_deinit) struct kp_profile sum = sum_of(&first, &second);
	require(sum.warnings.count == 2);
	assert_contains(sum.warnings.items[0], "Only some of the runs sampled cycles");
	assert_contains(sum.warnings.items[1], "Only some of the runs sampled instructions");
}

TEST(drivers_and_cgroups_are_joined_by_name)
{
	struct kp_profile first = make_run("cycles", 1);
	struct kp_profile second = make_run("cycles", 1);
	kp_catalog_add_driver(&first.catalog, "ext4", true);
	kp_catalog_add_driver(&first.catalog, "ext4", false);
	kp_catalog_add_cgroup(&first.catalog, "/a");
	kp_catalog_add_cgroup(&first.catalog, "/b");
	struct kp_bin_key key = { .callers = KP_NONE, .process = KP_NONE, .thread = KP_NONE };
	key.driver = kp_catalog_add_driver(&second.catalog, "ext4", false);
	key.cgroup = kp_catalog_add_cgroup(&second.catalog, "/b");
	add_copy(&second, "/job");
	require(kp_vec_push(&second.bins, (struct kp_bin){ key, { .hits = 1 } }));
	KP_AUTO(kp_profile_deinit) struct kp_profile sum = sum_of(&first, &second);
	require(sum.catalog.drivers.count == 2 && sum.catalog.cgroups.count == 2);
	assert_int_equal(sum.bins.items->key.driver, 1);
	assert_int_equal(sum.bins.items->key.cgroup, 1);
}

RUN_TESTS(cmocka_unit_test(a_kernel_at_two_addresses_is_one_module),
	  cmocka_unit_test(copies_of_a_file_share_clues_problem_and_package),
	  cmocka_unit_test(multiplexing_is_averaged_by_duration),
	  cmocka_unit_test(an_event_that_some_run_lacks_gets_a_warning),
	  cmocka_unit_test(drivers_and_cgroups_are_joined_by_name))
