#include "unit.h"

#include "code/symbols/name_match.h"

TEST(a_function_matches_without_its_arguments)
{
	assert_true(kp_function_matches("work", "work"));
	assert_true(kp_function_matches("work", "work(std::string, void (*)(a::b)) const"));
	assert_true(kp_function_matches("work", "work[abi:cxx11](int) [clone .cold]"));
	assert_true(kp_function_matches("Job::operator()", "Job::operator()(int)"));
	assert_false(kp_function_matches("work", "worker(int)"));
}

TEST(a_function_name_does_not_match_its_lambdas)
{
	static const char lambda[] = "work(int) const::{lambda()#1}::operator()() const";
	assert_false(kp_function_matches("work", lambda));
	assert_false(kp_function_matches("work", "work(int)::Local::run()"));
	assert_false(kp_function_matches("Failure", "Failure[abi:cxx11]::what()"));
	assert_true(kp_function_matches("work*", lambda));
	assert_true(kp_function_matches("work(int)::Local::run", "work(int)::Local::run()"));
}

RUN_TESTS(cmocka_unit_test(a_function_matches_without_its_arguments),
	  cmocka_unit_test(a_function_name_does_not_match_its_lambdas))
