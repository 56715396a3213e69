/* The origin of a function: its word, its saved number and its rank. */
#include "code/symbols/function.h"
#include "unit.h"

static struct kp_function from(enum kp_name_source named_by, enum kp_bounds_source bounded_by)
{
	return (struct kp_function){ .named_by = named_by, .bounded_by = bounded_by };
}

static const char *word_of(struct kp_function function)
{
	return kp_function_origin(&function)->word;
}

TEST(saved_numbers_are_those_of_format_version_1)
{
	static const char *const words[] = { "symtab", "dynsym", "debug",    "go",
					     "plt",    "jit",    "kallsyms", "assumed",
					     "unwind", "disasm", "gap" };
	struct kp_function function;
	for (size_t i = 0; i < KP_COUNT(words); i++) {
		assert_true(kp_function_set_origin(&function, i + 1));
		assert_string_equal(word_of(function), words[i]);
		assert_int_equal(kp_function_origin(&function)->number, i + 1);
	}
	assert_false(kp_function_set_origin(&function, 0));
	assert_false(kp_function_set_origin(&function, KP_COUNT(words) + 1));
	assert_false(kp_function_set_origin(&function, 0x101));
}

TEST(a_name_gives_the_origin_unless_its_bounds_are_assumed)
{
	assert_string_equal(word_of(from(KP_NAME_DYNSYM, KP_BOUNDS_FDE)), "dynsym");
	assert_string_equal(word_of(from(KP_NAME_KALLSYMS, KP_BOUNDS_DISASM)), "kallsyms");
	assert_string_equal(word_of(from(KP_NAME_KALLSYMS, KP_BOUNDS_ASSUMED)), "assumed");
	assert_string_equal(word_of(from(KP_NAME_NONE, KP_BOUNDS_FDE)), "unwind");
}

TEST(checked_bounds_outrank_an_assumed_name)
{
	const struct kp_function best_first[] = {
		from(KP_NAME_SYMTAB, KP_BOUNDS_DISASM), from(KP_NAME_KALLSYMS, KP_BOUNDS_SYMBOL),
		from(KP_NAME_NONE, KP_BOUNDS_FDE),      from(KP_NAME_NONE, KP_BOUNDS_DISASM),
		from(KP_NAME_NONE, KP_BOUNDS_GAP),      from(KP_NAME_KALLSYMS, KP_BOUNDS_ASSUMED),
	};
	for (size_t i = 0; i < KP_COUNT(best_first); i++) {
		for (size_t j = 0; j < KP_COUNT(best_first); j++)
			assert_int_equal(kp_function_outranks(&best_first[i], &best_first[j]),
					 i < j);
	}
}

RUN_TESTS(cmocka_unit_test(saved_numbers_are_those_of_format_version_1),
	  cmocka_unit_test(a_name_gives_the_origin_unless_its_bounds_are_assumed),
	  cmocka_unit_test(checked_bounds_outrank_an_assumed_name))
