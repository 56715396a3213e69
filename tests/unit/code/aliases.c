#include "unit.h"

#include "base/cleanup.h"
#include "code/symbols/aliases.h"

enum {
	MAX_SYMBOLS = 8
};

/* `symbols` are separated by spaces, with the function's own symbol first. A weak symbol starts
 * with a ?, and an old version with an @. */
static void check_in(enum kp_naming naming, const char *symbols, size_t room, const char *expected)
{
	struct kp_strings *pool = kp_strings_create();
	KP_AUTO_FREE char *words = strdup(symbols);
	require(pool && words);
	struct kp_aliases *others = kp_aliases_create(pool, MAX_SYMBOLS, 0);
	require(others);
	struct kp_alias_evidence evidence = { naming,
					      kp_idmap_create(sizeof(struct kp_symbol_traits)) };
	require(evidence.traits);
	const char *first = NULL;
	others->count = 0;
	for (char *rest = words; rest;) {
		const char *word = strsep(&rest, " ");
		const char *name = word + strspn(word, "?@");
		struct kp_symbol_traits *traits = kp_idmap_insert(evidence.traits, (uintptr_t)name);
		require(traits);
		*traits = (struct kp_symbol_traits){ *word == '?', *word == '@' };
		if (first)
			others->names[others->count++] = name;
		first = first ?: name;
	}

	const struct kp_aliases *aliases = kp_aliases_classify(pool, first, others, &evidence);
	require(aliases);
	KP_AUTO_FREE char *mark = kp_aliases_mark(aliases, room);
	assert_string_equal(mark, expected);
	kp_idmap_destroy(evidence.traits);
	kp_strings_destroy(pool);
}

static void check(const char *symbols, size_t room, const char *expected)
{
	check_in(KP_NAMING_C_LIBRARY, symbols, room, expected);
}

TEST(conventions_need_evidence)
{
	for (enum kp_naming naming = KP_NAMING_UNKNOWN; naming <= KP_NAMING_MIXED; naming++) {
		check_in(naming, "hash hash64", SIZE_MAX, " (or hash64)");
		check_in(naming, "?hash hash64", SIZE_MAX, " (or hash64)");
		check_in(naming, "?update _cache_update", SIZE_MAX, " (or _cache_update)");
		check_in(naming, "_parse _parse_new", SIZE_MAX, " (or _parse_new)");
		check_in(naming, "work __work", SIZE_MAX, " (or __work)");
		check_in(naming, "__x64_sys_a __ia32_sys_a", SIZE_MAX, " (or __ia32_sys_a)");
		check_in(naming, "?time __vdso_time", SIZE_MAX, "");
		check_in(naming, "free @cfree", SIZE_MAX, "");
		check_in(naming, "free @other other", SIZE_MAX, " (or other)");
		check_in(naming, "work work.localalias.3", SIZE_MAX, "");
	}
	check_in(KP_NAMING_MIXED, "malloc __malloc __libc_malloc", SIZE_MAX, "");
	check_in(KP_NAMING_MIXED, "?lseek ?lseek64 __lseek", SIZE_MAX, "");
	check_in(KP_NAMING_KERNEL, "__do_sys_getpid __x64_sys_getpid __ia32_sys_getpid", SIZE_MAX,
		 "");
	check_in(KP_NAMING_KERNEL, "memset __memset __pi_memset", SIZE_MAX, "");
	check_in(KP_NAMING_KERNEL, "read_unlock _raw_read_unlock", SIZE_MAX,
		 " (or _raw_read_unlock)");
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
		"strtod_l strtof64_l strtof32x_l",
		"fts_open fts64_open",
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

RUN_TESTS(cmocka_unit_test(conventions_need_evidence), cmocka_unit_test(mere_aliases_are_quiet),
	  cmocka_unit_test(different_functions_are_shown),
	  cmocka_unit_test(names_give_way_to_their_number))
