#include "unit.h"

#include "code/symbols/name_match.h"

TEST(a_function_may_be_named_without_what_follows_its_name)
{
	assert_true(kp_pattern_has_function("work", "work"));
	assert_true(kp_pattern_has_function("work", "work(std::string, void (*)(a::b)) const"));
	assert_true(kp_pattern_has_function("work", "work[abi:cxx11](int) [clone .cold]"));
	assert_true(kp_pattern_has_function("Job::operator()", "Job::operator()(int)"));
	assert_false(kp_pattern_has_function("work", "worker(int)"));
}

TEST(but_that_does_not_name_what_is_defined_inside_it)
{
	static const char lambda[] = "work(int) const::{lambda()#1}::operator()() const";
	assert_false(kp_pattern_has_function("work", lambda));
	assert_false(kp_pattern_has_function("work", "work(int)::Local::run()"));
	assert_false(kp_pattern_has_function("Failure", "Failure[abi:cxx11]::what()"));
	assert_true(kp_pattern_has_function("work*", lambda));
	assert_true(kp_pattern_has_function("work(int)::Local::run", "work(int)::Local::run()"));
}

RUN_TESTS(cmocka_unit_test(a_function_may_be_named_without_what_follows_its_name),
	  cmocka_unit_test(but_that_does_not_name_what_is_defined_inside_it))
