#include "unit.h"

#include "base/text.h"
#include "space/kernel/module_deps.h"

static const char modules[] = "zram 40960 0 - Live 0xffffffffc0a00000\n"
			      "zstd 16384 2 - Live 0xffffffffc0900000\n"
			      "zstd_compress 294912 1 zstd, Live 0xffffffffc0800000\n"
			      "raid456 180224 0 - Live 0xffffffffc0700000\n"
			      "async_pq 20480 1 raid456, Live 0xffffffffc0600000\n"
			      "raid6_pq 122880 1 async_pq,[permanent], Live 0xffffffffc0500000\n"
			      "chcr 90112 0 - Live 0xffffffffc0400000\n"
			      "cxgb4 413696 1 chcr, Live 0xffffffffc0300000\n";
static const char crypto[] = "name         : zstd\nmodule       : zstd\n\n"
			     "name         : sha1\nmodule       : chcr\n\n"
			     "name         : md5\nmodule       : kernel\n";

static bool has_devices(const char *module)
{
	return strcmp(module, "cxgb4") == 0;
}

static int set_up(void **state)
{
	static struct kp_module_deps deps;
	KP_AUTO_FREE char *module_text = strdup(modules);
	KP_AUTO_FREE char *crypto_text = strdup(crypto);
	deps.names = kp_strings_create();
	*state = &deps;
	return !kp_module_deps_parse(
		&deps, (struct kp_module_lists){ module_text, crypto_text, has_devices });
}

static int tear_down(void **state)
{
	struct kp_module_deps *deps = *state;
	kp_module_deps_deinit(deps);
	kp_strings_destroy(deps->names);
	return 0;
}

static void a_provider_of_algorithms_is_a_library_with_all_that_it_uses(void **state)
{
	const struct kp_module_deps *deps = *state;
	KP_EACH(module, &deps->modules)
		assert_int_equal(kp_module_is_library(deps, module->name),
				 kp_has_word("zstd zstd_compress chcr", module->name));
}

static bool serves(const struct kp_module_deps *deps, const char *module, const char *caller)
{
	return kp_module_serves(deps, kp_intern(deps->names, module),
				kp_intern(deps->names, caller));
}

static void a_module_serves_the_modules_that_depend_on_it(void **state)
{
	assert_true(serves(*state, "raid6_pq", "async_pq"));
	assert_true(serves(*state, "raid6_pq", "raid456"));
	assert_false(serves(*state, "raid456", "raid6_pq"));
	assert_false(serves(*state, "raid456", "zram"));
	assert_false(serves(*state, "cxgb4", "chcr"));
}

RUN_TESTS(cmocka_unit_test_setup_teardown(
		  a_provider_of_algorithms_is_a_library_with_all_that_it_uses, set_up, tear_down),
	  cmocka_unit_test_setup_teardown(a_module_serves_the_modules_that_depend_on_it, set_up,
					  tear_down))
