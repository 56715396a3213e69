#include "code/finder/noreturn.h"

#include <fnmatch.h>

#include "base/macros.h"

enum {
	MAX_CALLS_CHECKED = 64,
	MAX_PADDING = 64,
};

static const char *const noreturn_names[] = {
	"_Exit",
	"_Unwind_Resume",
	"_ZSt9terminatev",
	"__assert_fail",
	"__assert_perror_fail",
	"__chk_fail",
	"__cxa_bad_cast",
	"__cxa_bad_typeid",
	"__cxa_call_terminate",
	"__cxa_call_unexpected",
	"__cxa_pure_virtual",
	"__cxa_rethrow",
	"__cxa_throw",
	"__cxa_throw_bad_array_new_length",
	"__fortify_fail",
	"__libc_fatal",
	"__libc_start_main",
	"__longjmp_chk",
	"__stack_chk_fail",
	"_exit",
	"_longjmp",
	"abort",
	"do_exit",
	"err",
	"errx",
	"exit",
	"fortify_panic",
	"longjmp",
	"panic",
	"pthread_exit",
	"quick_exit",
	"siglongjmp",
	"thrd_exit",
	"verr",
	"verrx",
};

/* libstdc++'s helpers that throw, and Rust's helpers that panic. */
static const char *const noreturn_patterns[] = { "_ZSt[0-9][0-9]__throw_*",
						 "_ZSt21__glibcxx_assert_fail*",
						 "_ZN4core9panicking*" };

bool kp_is_noreturn_name(const char *name)
{
	if (!name)
		return false;
	size_t length = strcspn(name, "@");
	for (size_t i = 0; i < KP_COUNT(noreturn_names); i++) {
		if (strncmp(name, noreturn_names[i], length) == 0 &&
		    noreturn_names[i][length] == '\0')
			return true;
	}
	for (size_t i = 0; i < KP_COUNT(noreturn_patterns); i++) {
		if (fnmatch(noreturn_patterns[i], name, 0) == 0)
			return true;
	}
	return false;
}

static bool is_called(struct kp_finder *finder, uint64_t address)
{
	KP_AUTO_VEC kp_xrefs calls = { 0 };
	if (!kp_xref_index_find_calls(finder->xrefs, (struct kp_range){ address, address + 1 },
				      &calls))
		return false;
	KP_EACH(call, &calls) {
		if (kp_xref_is_real(finder->disassembler, call))
			return true;
	}
	return false;
}

static bool ends_function(struct kp_finder *finder, const struct kp_xref *call)
{
	uint64_t next = kp_xref_next(call);
	struct kp_instruction padding;
	while (kp_disassemble(finder->disassembler, next, call->source + MAX_PADDING, &padding) &&
	       kp_flow_is_padding(padding.flow))
		next += padding.size;
	return next != call->target && is_called(finder, next) &&
	       kp_xref_is_real(finder->disassembler, call);
}

bool kp_call_ends_functions(struct kp_finder *finder, uint64_t callee)
{
	bool *answer = kp_idmap_find(finder->noreturn, callee);
	if (answer)
		return *answer;
	KP_AUTO_VEC kp_xrefs calls = { 0 };
	if (!kp_xref_index_find_calls(finder->xrefs, (struct kp_range){ callee, callee + 1 },
				      &calls) ||
	    !(answer = kp_idmap_insert(finder->noreturn, callee)))
		return false;
	for (size_t i = 0; i < calls.count && i < MAX_CALLS_CHECKED && !*answer; i++)
		*answer = ends_function(finder, &calls.items[i]);
	return *answer;
}
