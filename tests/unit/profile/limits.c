/* limits.c - a small file can describe stacks, inlining and names too large to process. */
#include "unit.h"

#include "base/file.h"
#include "profile/pprof/pprof.h"
#include "profile/transform/expand_inlined.h"
#include "properties.h"
#include "report/annotate/source_files.h"

struct shape {
	uint32_t frames, inlined_calls, sites;
};

static void make_profile(struct kp_profile *profile, struct shape shape)
{
	struct kp_error err;
	require(kp_profile_init(profile, &err) == 0);
	profile->events[profile->event_count++].name = "event";
	require(kp_catalog_add_module(&profile->catalog, KP_MODULE_FILE, "a", "/a") == 0);
	require(kp_vec_push(
		&profile->functions,
		(struct kp_function){ 0, 8, "f", KP_NAME_SYMTAB, .bounded_by = KP_BOUNDS_SYMBOL }));
	for (uint32_t i = 0; i <= shape.inlined_calls; i++)
		require(kp_vec_push(&profile->lines,
				    (struct kp_line){ "", i ? "g" : NULL, 1, .caller = i }));
	for (uint32_t i = 0; i < shape.sites; i++)
		require(kp_vec_push(&profile->sites,
				    (struct kp_site){ .line = shape.inlined_calls + 1 }));

	struct kp_bin_key key = { .callers = KP_NONE,
				  .process = KP_NONE,
				  .thread = KP_NONE,
				  .cgroup = KP_NONE,
				  .driver = KP_NONE };
	for (uint32_t i = 0; i + 1 < shape.frames; key.callers = i++)
		require(kp_vec_push(&profile->frames, (struct kp_frame){ 0, key.callers }));
	require(kp_vec_push(&profile->bins, (struct kp_bin){ key, { .hits = 1 } }));
}

static bool can_be_loaded(struct shape shape)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile saved = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile loaded = { 0 };
	KP_AUTO_FCLOSE FILE *file = fdopen(kp_memfd_from(NULL, 0), "r");
	struct kp_error err;
	make_profile(&saved, shape);
	require(file && kp_profile_save(&saved, fileno(file), &err) == 0);
	require(lseek(fileno(file), 0, SEEK_SET) == 0);
	if (load_one((struct kp_input){ .stream = file, .name = "it" }, &loaded, &err) == 0)
		return true;
	assert_contains(err.text, "beyond the limits");
	return false;
}

TEST(a_stack_may_be_as_deep_as_the_manual_says)
{
	assert_true(can_be_loaded((struct shape){ .frames = 16384, .sites = 1 }));
	assert_false(can_be_loaded((struct shape){ .frames = 16385, .sites = 1 }));
}

TEST(inlining_may_be_as_deep_as_the_manual_says)
{
	assert_true(can_be_loaded((struct shape){ .inlined_calls = 1000, .sites = 1 }));
	assert_false(can_be_loaded((struct shape){ .inlined_calls = 1001, .sites = 1 }));
}

TEST(expanding_inlined_calls_has_a_cap)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	struct kp_error err;
	make_profile(&profile, (struct shape){ .inlined_calls = 1000, .sites = 100000 });
	KP_EACH(site, &profile.sites) {
		struct kp_function function = profile.functions.items[0];
		site->function = (uint32_t)profile.functions.count;
		require(kp_vec_push(&profile.functions, function));
	}
	assert_int_equal(kp_expand_inlined(&profile, &err), -1);
	assert_contains(err.text, "more than 8388608 sites");
}

TEST(sites_share_their_inlined_calls_and_keep_their_addresses)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	struct kp_error err;
	make_profile(&profile, (struct shape){ .frames = 2, .inlined_calls = 3, .sites = 2 });
	profile.sites.items[0].address = 2;
	profile.sites.items[1].address = 5;
	struct kp_bin frame = profile.bins.items[0];
	frame.key.site = 1;
	require(kp_expand_inlined(&profile, &err) == 0);
	assert_int_equal(profile.sites.count, 2 + 3);
	assert_int_equal(profile.frames.count, 1);
	for (size_t i = 0; i < 8; i++) {
		assert_string_equal(kp_bin_function(&profile, &frame)->name,
				    i % 4 == 3 ? "f" : "g");
		assert_int_equal(kp_bin_address(&profile, &frame), i < 4 ? 5 : 2);
		assert_int_equal(kp_bin_to_caller(&profile, &frame), i < 7);
	}
}

TEST(a_long_name_is_truncated)
{
	static char name[100000];
	memset(name, 'a', sizeof name - 1);
	KP_AUTO_FREE char *label = kp_function_label(&(struct kp_function){ .name = name });
	require(label && strlen(label) == 64 << 10);
	assert_string_equal(strchr(label, '.'), "...");
}

TEST(the_number_of_source_files_is_capped)
{
	static const char paths[5000]; /* each is "", and they differ by address */
	KP_AUTO(kp_source_texts_deinit) struct kp_source_texts texts = { 0 };
	for (size_t i = 0; i < sizeof paths; i++)
		assert_non_null(kp_source_file(&texts, NULL, &paths[i]));
	assert_int_equal(texts.files.count, 4096);
}

RUN_TESTS(cmocka_unit_test(the_number_of_source_files_is_capped),
	  cmocka_unit_test(a_long_name_is_truncated),
	  cmocka_unit_test(a_stack_may_be_as_deep_as_the_manual_says),
	  cmocka_unit_test(inlining_may_be_as_deep_as_the_manual_says),
	  cmocka_unit_test(expanding_inlined_calls_has_a_cap),
	  cmocka_unit_test(sites_share_their_inlined_calls_and_keep_their_addresses))
