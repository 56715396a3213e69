/* The name that each scheme gives a symbol, and the symbols that no scheme may touch. */
#include "code/symbols/demangle.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "unit.h"

static void check(const char *symbol, const char *expected)
{
	KP_AUTO_FREE char *name = kp_demangle(symbol);
	assert_string_equal(name, expected);
	KP_AUTO_FREE char *again = kp_demangle(expected);
	assert_string_equal(again, expected);
}

TEST(cxx_keeps_its_suffixes)
{
	check("_Z4stepi.isra.0.cold", "step(int) [clone .isra.0] [clone .cold]");
	check("_Z4stepi.arch_x86-64-v3.1", "step(int) [clone .arch_x86-64-v3.1]");
	check("_Z4stepi@plt", "step(int)@plt");
}

TEST(rust_escapes_are_undone)
{
	check("_ZN4menu8caf$ue9$17h0123456789abcdefE", "menu::café");
	check("_ZN4menu20$u8336$$u20000$_cost17h0123456789abcdefE.llvm.42", "menu::茶𠀀_cost");
	check("_ZN50_$LT$caf$ue9$..Cup$LT$$RF$T$GT$$u20$as$u20$Hot$GT$4pour17h0123456789abcdefE",
	      "<café::Cup<&T> as Hot>::pour");
	check("_RNvCs1234_4menuu7caf_dma", "menu::café");
	check("menu::caf$ue9$", "menu::café"); /* as an earlier release saved it */
	check("menu::a$ud800$b$u110000$c$u9b$", "menu::a$ud800$b$u110000$c$u9b$");
}

TEST(d_has_clones_and_thunks)
{
	check("_Dmain", "D main");
	check("_D4mill5grindFiZv", "mill.grind(int)");
	check("_D4mill5grindFiZv.part.0.cold", "mill.grind(int) [clone .part.0] [clone .cold]");
	check("_D4mill4siftFNkMPiZQd", "mill.sift(scope return int*)");
	check("_DTi16_D4mill5Wheel4turnMFZv", "thunk to mill.Wheel.turn()");
	check("_DThn16_4mill5Wheel4turnMFZv", "thunk to mill.Wheel.turn()");
}

TEST(ocaml_has_three_separators)
{
	check("camlStdlib__List__rev_map_310", "Stdlib.List.rev_map_310");
	check("camlStdlib__List.rev_map_310", "Stdlib.List.rev_map_310");
	check("camlStdlib__List$rev_map_310", "Stdlib.List.rev_map_310");
	check("camlMill__$3e$3e$3d_12", "Mill.>>=_12");
	check("camlMill$$$3e$$3d_12", "Mill.>=_12");
	check("camlMill$add_12", "Mill.add_12");
	check("camlMill__a__b_12", "Mill.a__b_12");
	check("camlMill__Make_7", "Mill.Make_7");
	check("camlMill.entry", "Mill.entry");
}

TEST(a_c_name_that_looks_mangled_stays)
{
	static const char *const names[] = {
		"_Zero",
		"_Reset",
		"_Run",
		"_DYNAMIC",
		"_D3Draw",
		"_DTimer_on",
		"_DT",
		"_DT_",
		"_Z.cold",
		"caml_call_gc",
		"camlInit",
		"camlInit_2",
		"camlInit.cold",
		"camlInit.part.0",
		"camlCase__helper",
		"caf$ue9$",
		"_ZGVdN4v_cos",
		"_GLOBAL__sub_I_main",
	};
	for (size_t i = 0; i < KP_COUNT(names); i++)
		check(names[i], names[i]);
}

/* Box<Row<Cell, ...>, ...>::run(), where each Cell has a name of 100 letters. */
static char *demangle_table(int rows, int columns)
{
	KP_AUTO_FREE char *symbol = NULL;
	size_t size;
	FILE *out = open_memstream(&symbol, &size);
	require(out);
	fputs("_ZN3BoxI", out);
	for (int i = 0; i < rows * columns; i++)
		fprintf(out, "%s100C%099d%s", i % columns ? "" : "3RowI", i,
			(i + 1) % columns ? "" : "E");
	fputs("E3runEv", out);
	require(kp_close_memstream(out, &symbol));
	return kp_demangle(symbol);
}

TEST(a_long_symbol_is_demangled_whole)
{
	KP_AUTO_FREE char *name = demangle_table(20, 25);
	assert_true(kp_starts_with(name, "Box<Row<C000") && kp_ends_with(name, "499> >::run()"));
	assert_null(strstr(name, "..."));
}

TEST(a_name_beyond_the_limit_loses_its_deepest_arguments)
{
	KP_AUTO_FREE char *name = demangle_table(3, 800);
	assert_string_equal(name, "Box<Row<...>, Row<...>, Row<...> >::run()");
}

TEST(a_list_that_is_too_long_to_print_ends_in_an_ellipsis)
{
	KP_AUTO_FREE char *name = demangle_table(1, 2000);
	assert_true(kp_starts_with(name, "Box<Row<C000") && kp_ends_with(name, ", ...> >::run()"));
}

TEST(a_symbol_that_nests_or_doubles_without_end_stays)
{
	static char symbol[500000] = "_Z1f";
	memset(symbol + strlen(symbol), 'P', sizeof symbol - 10);
	KP_AUTO_FREE char *name = kp_demangle(symbol);
	assert_string_equal(name, kp_truncate_name(symbol));

	char *at = stpcpy(symbol, "_Z1f1PIiiE");
	for (int i = 0; i < 35; i++) {
		int last = i < 10 ? '0' + i : 'A' + i - 10;
		at += sprintf(at, "S_IS%c_S%c_E", last, last);
	}
	check(symbol, symbol);
}

RUN_TESTS(cmocka_unit_test(cxx_keeps_its_suffixes), cmocka_unit_test(rust_escapes_are_undone),
	  cmocka_unit_test(d_has_clones_and_thunks), cmocka_unit_test(ocaml_has_three_separators),
	  cmocka_unit_test(a_c_name_that_looks_mangled_stays),
	  cmocka_unit_test(a_long_symbol_is_demangled_whole),
	  cmocka_unit_test(a_name_beyond_the_limit_loses_its_deepest_arguments),
	  cmocka_unit_test(a_list_that_is_too_long_to_print_ends_in_an_ellipsis),
	  cmocka_unit_test(a_symbol_that_nests_or_doubles_without_end_stays))
