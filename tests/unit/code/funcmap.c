#include "unit.h"

#include "code/funcmap/funcmap.h"
#include "code/symbols/kallsyms.h"

static struct kp_funcmap *map_of(struct kp_candidates *candidates, uint64_t start, uint64_t end)
{
	struct kp_image image = { 0 };
	struct kp_error err;
	require(kp_vec_push(&image.code, (struct kp_range){ start, end }));
	struct kp_funcmap *map = kp_funcmap_create(candidates, &image, &err);
	require(map);
	return map;
}

static void add_symbol(struct kp_candidates *candidates, uint64_t start, uint64_t end,
		       const char *name, enum kp_binding binding)
{
	struct kp_function function = { start, end, name, KP_NAME_SYMTAB,
					.bounded_by = KP_BOUNDS_SYMBOL };
	require(kp_candidates_add(candidates, function, binding));
}

static void check(struct kp_funcmap *map, uint64_t address, const char *label, uint64_t start,
		  uint64_t end)
{
	struct kp_function function;
	require(kp_funcmap_find(map, address, &function));
	KP_AUTO_FREE char *found = kp_function_label(&function);
	assert_string_equal(found, label);
	assert_int_equal(function.start, start);
	assert_int_equal(function.end, end);
}

TEST(a_name_ends_with_its_size)
{
	struct kp_candidates candidates = { 0 };
	add_symbol(&candidates, 0x110, 0x120, "sized", KP_BINDING_EXPORTED);
	add_symbol(&candidates, 0x180, 0x180, "unsized", KP_BINDING_EXPORTED);
	add_symbol(&candidates, 0x1f0, 0x999, "too_long", KP_BINDING_EXPORTED);
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = map_of(&candidates, 0x100, 0x200);

	check(map, 0x10f, "gap_100", 0x100, 0x110);
	check(map, 0x11f, "sized", 0x110, 0x120);
	check(map, 0x120, "gap_120", 0x120, 0x1f0);
	check(map, 0x181, "gap_120", 0x120, 0x1f0);
	check(map, 0x1ff, "too_long", 0x1f0, 0x200);
	assert_false(kp_funcmap_find(map, 0x200, &(struct kp_function){ 0 }));
}

TEST(the_inner_of_two_symbols_wins)
{
	struct kp_candidates candidates = { 0 };
	add_symbol(&candidates, 0x10, 0x40, "outer", KP_BINDING_EXPORTED);
	add_symbol(&candidates, 0x20, 0x30, "inner", KP_BINDING_LOCAL);
	add_symbol(&candidates, 0x38, 0x50, "straddling", KP_BINDING_LOCAL);
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = map_of(&candidates, 0, 0x100);

	check(map, 0x1f, "outer", 0x10, 0x20);
	check(map, 0x20, "inner", 0x20, 0x30);
	check(map, 0x30, "outer", 0x30, 0x38);
	check(map, 0x45, "straddling", 0x38, 0x50);
}

TEST(the_choice_among_aliases_is_stable)
{
	static const char *const names[] = { "__libc_malloc", "malloc", "mallocate", "m" };
	for (size_t first = 0; first < KP_COUNT(names); first++) {
		struct kp_candidates candidates = { 0 };
		for (size_t i = 0; i < KP_COUNT(names); i++) {
			const char *name = names[(first + i) % KP_COUNT(names)];
			add_symbol(&candidates, 0, 8, name,
				   name[1] ? KP_BINDING_EXPORTED : KP_BINDING_LOCAL);
		}
		KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = map_of(&candidates, 0, 8);
		check(map, 0, "malloc", 0, 8);
	}
}

TEST(kallsyms_markers_name_nothing)
{
	struct kp_error err;
	struct kp_kallsyms *symbols = kp_kallsyms_parse(strdup("1000 T _stext\n"
							       "1000 t first\n"
							       "1030 T __pfx_second\n"
							       "1040 T __sched_text_start\n"
							       "1040 T second\n"
							       "garbage\n"
							       "5000 t in_module\t[driver]\n"
							       "1080 T _etext\n"),
							&err);
	require(symbols);
	struct kp_candidates candidates = { 0 };
	struct kp_range text = kp_kallsyms_between(symbols, "_stext", "_etext");
	require(kp_kallsyms_collect(symbols, NULL, text, 0xf00, true, &candidates));
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = map_of(&candidates, 0x100, 0x180);

	check(map, 0x100, "first", 0x100, 0x130);
	check(map, 0x130, "gap_130", 0x130, 0x140);
	check(map, 0x17f, "second", 0x140, 0x180);
	struct kp_range loaded = { 0x4f00, 0x6000 };
	assert_int_equal(kp_kallsyms_code_end(symbols, "driver", loaded), 0x6000);
	assert_int_equal(kp_kallsyms_code_end(symbols, "other", loaded), 0x5000);
	kp_kallsyms_destroy(symbols);
}

TEST(padding_ends_the_function_before_it)
{
	struct kp_error err;
	struct kp_kallsyms *symbols = kp_kallsyms_parse(strdup("1000 t first\n"
							       "1030 T __cfi_second\n"
							       "1040 T second\n"
							       "1040 t alias\n"
							       "5000 t in_module\t[driver]\n"
							       "1080 T _etext"),
							&err);
	require(symbols);
	static const struct kp_range extents[] = { { 0x1000, 0x1030 },
						   { 0x1030, 0x1040 },
						   { 0x1040, 0x1080 } };
	for (size_t i = 0; i < KP_COUNT(extents); i++) {
		struct kp_range at_start = kp_kallsyms_extent(symbols, extents[i].start).code;
		struct kp_range at_end = kp_kallsyms_extent(symbols, extents[i].end - 1).code;
		assert_memory_equal(&at_start, &extents[i], sizeof at_start);
		assert_memory_equal(&at_end, &extents[i], sizeof at_end);
	}
	struct kp_candidates candidates = { 0 };
	require(kp_kallsyms_collect(symbols, NULL, (struct kp_range){ 0x1000, 0x1080 }, 0xf00, true,
				    &candidates));
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = map_of(&candidates, 0x100, 0x180);
	check(map, 0x12f, "first", 0x100, 0x130);
	check(map, 0x140, "second", 0x140, 0x180);
	kp_kallsyms_destroy(symbols);
}

TEST(a_kernel_address_has_its_first_name_and_aliases_on_request)
{
	struct kp_error err;
	struct kp_kallsyms *symbols = kp_kallsyms_parse(strdup("1040 T later\n"
							       "1000 t zebra_with_a_long_name\n"
							       "1000 T ant\n"
							       "1080 T _etext\n"),
							&err);
	require(symbols);
	assert_string_equal(kp_kallsyms_extent(symbols, 0x103f).name, "zebra_with_a_long_name");
	for (int with_aliases = 0; with_aliases < 2; with_aliases++) {
		struct kp_candidates candidates = { .naming = KP_NAMING_KERNEL };
		require(kp_kallsyms_collect(symbols, NULL, (struct kp_range){ 0x1000, 0x1040 }, 0,
					    with_aliases, &candidates));
		KP_AUTO(kp_funcmap_destroy_p)
		struct kp_funcmap *map = map_of(&candidates, 0x1000, 0x1040);
		check(map, 0x1000, "zebra_with_a_long_name", 0x1000, 0x1040);
		struct kp_function function;
		require(kp_funcmap_find(map, 0x1000, &function));
		assert_int_equal(function.aliases != NULL, with_aliases);
	}
	kp_kallsyms_destroy(symbols);
}

RUN_TESTS(cmocka_unit_test(a_kernel_address_has_its_first_name_and_aliases_on_request),
	  cmocka_unit_test(padding_ends_the_function_before_it),
	  cmocka_unit_test(a_name_ends_with_its_size),
	  cmocka_unit_test(the_inner_of_two_symbols_wins),
	  cmocka_unit_test(the_choice_among_aliases_is_stable),
	  cmocka_unit_test(kallsyms_markers_name_nothing))
