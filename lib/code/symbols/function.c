#include "code/symbols/function.h"

#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"
#include "code/symbols/demangle.h"

const struct kp_function *kp_functions_find(const kp_functions *functions, uint64_t address)
{
	const struct kp_function *function = kp_vec_floor(functions, start, address);
	return function && address < function->end ? function : NULL;
}

kp_functions kp_functions_starting_in(const kp_functions *functions, struct kp_range range)
{
	return kp_vec_slice(functions, start, range.start, range.end);
}

/* In order of rank, the most reliable first. An assumed name is last, because checked bounds with
 * no name are better evidence than a name with unchecked bounds. */
static const struct kp_origin origins[] = {
	{ "symtab", 1, KP_NAME_SYMTAB, KP_BOUNDS_SYMBOL },
	{ "dynsym", 2, KP_NAME_DYNSYM, KP_BOUNDS_SYMBOL },
	{ "debug", 3, KP_NAME_DEBUG, KP_BOUNDS_SYMBOL },
	{ "go", 4, KP_NAME_GO, KP_BOUNDS_SYMBOL },
	{ "plt", 5, KP_NAME_PLT, KP_BOUNDS_SYMBOL },
	{ "jit", 6, KP_NAME_JIT, KP_BOUNDS_SYMBOL },
	{ "kallsyms", 7, KP_NAME_KALLSYMS, KP_BOUNDS_SYMBOL },
	{ "unwind", 9, KP_NAME_NONE, KP_BOUNDS_FDE },
	{ "disasm", 10, KP_NAME_NONE, KP_BOUNDS_DISASM },
	{ "gap", 11, KP_NAME_NONE, KP_BOUNDS_GAP },
	{ "inlined", 0, KP_NAME_INLINED, KP_BOUNDS_SYMBOL },
	{ "assumed", 8, KP_NAME_KALLSYMS, KP_BOUNDS_ASSUMED },
};

const struct kp_origin *kp_function_origin(const struct kp_function *function)
{
	/* The source of the bounds matters only if there is no name, or they are unchecked. */
	bool by_bounds = !function->named_by || function->bounded_by == KP_BOUNDS_ASSUMED;
	const struct kp_origin *origin = origins;
	while (origin < &origins[KP_COUNT(origins) - 1] &&
	       (by_bounds ? origin->bounded_by != function->bounded_by
			  : origin->named_by != function->named_by))
		origin++;
	return origin;
}

bool kp_function_set_origin(struct kp_function *function, uint64_t number)
{
	for (size_t i = 0; number && i < KP_COUNT(origins); i++) {
		if (origins[i].number == number) {
			function->named_by = origins[i].named_by;
			function->bounded_by = origins[i].bounded_by;
			return true;
		}
	}
	return false;
}

char *kp_function_label(const struct kp_function *function)
{
	if (function->name)
		return kp_demangle(function->name);
	const char *prefix = function->bounded_by == KP_BOUNDS_GAP ? "gap" : "sub";
	char *label;
	return asprintf(&label, "%s_%" PRIx64, prefix, function->start) < 0 ? NULL : label;
}

char *kp_function_marked_label(const struct kp_function *function)
{
	KP_AUTO_FREE char *name = kp_function_label(function);
	KP_AUTO_FREE char *mark = kp_aliases_mark(function->aliases, KP_DEFAULT_MARK_ROOM);
	char *label;
	return !name || !mark || asprintf(&label, "%s%s", name, mark) < 0 ? NULL : label;
}
