#include "unit.h"

#include "base/cleanup.h"
#include "code/symbols/aliases.h"

enum {
	MAX_SYMBOLS = 8
};

/* `symbols` are separated by spaces, with the function's own symbol first. */
static void check(const char *symbols, size_t room, const char *expected)
{
	struct kp_strings *pool = kp_strings_create();
	KP_AUTO_FREE char *words = strdup(symbols);
	require(pool && words);
	struct kp_aliases *others = kp_aliases_create(pool, MAX_SYMBOLS, 0);
	require(others);
	char *rest = words;
	const char *first = strsep(&rest, " ");
	for (others->count = 0; rest;)
		others->names[others->count++] = strsep(&rest, " ");

	const struct kp_aliases *aliases = kp_aliases_classify(pool, first, others);
	require(aliases);
	KP_AUTO_FREE char *mark = kp_aliases_mark(aliases, room);
	assert_string_equal(mark, expected);
	kp_strings_destroy(pool);
}

TEST(mere_aliases_are_quiet)
{
	static const char *const groups[] = {
		"malloc __malloc __libc_malloc __GI___libc_malloc __interceptor_malloc",
		"fopen fopen64 _IO_fopen _IO_new_fopen",
		"pthread_create __pthread_create_2_1",
		"__libc_start_main __libc_start_main_impl __libc_start_main_alias_1",
		"strlen strlen_ifunc",
		"sinf sinf32",
		"__x64_sys_getpid __ia32_sys_getpid",
		"_ZN4TreeC1Ev _ZN4TreeC2Ev _ZN4TreeC2Ev.localalias",
		"work work.localalias.3 work$local work.llvm.1234 work.constprop.0.isra.0",
	};
	for (size_t i = 0; i < KP_COUNT(groups); i++)
		check(groups[i], SIZE_MAX, "");
}

TEST(different_functions_are_shown)
{
	check("memcpy __memcpy memmove __memmove", SIZE_MAX, " (or memmove)");
	check("__memcpy_erms __memmove_erms", SIZE_MAX, " (or __memmove_erms)");
	check("parse parse_old parse_2 old_parse", SIZE_MAX, " (or parse_old, parse_2, old_parse)");
	check("__handler_1 __handler_2", SIZE_MAX, " (or __handler_2)");
	check("flush __flush_locked", SIZE_MAX, " (or __flush_locked)");
	check("main.read main.write", SIZE_MAX, " (or main.write)");
	check("_ZN1A3getEv _ZN1B3getEv _ZN1B3getEv.localalias", SIZE_MAX, " (or B::get())");
}

TEST(names_give_way_to_their_number)
{
	check("a b c d e", SIZE_MAX, " (or 4 others)");
	check("a long_enough_name", 22, " (or long_enough_name)");
	check("a long_enough_name", 21, " (or 1 other)");
	check("a long_enough_name", 12, " (+1)");
}

RUN_TESTS(cmocka_unit_test(mere_aliases_are_quiet), cmocka_unit_test(different_functions_are_shown),
	  cmocka_unit_test(names_give_way_to_their_number))
