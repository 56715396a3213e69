#include "code/symbols/function.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again, differently */
#include <libiberty/demangle.h>

#include "base/cleanup.h"
#include "base/text.h"

const struct kp_function *kp_functions_find(const kp_functions *functions, uint64_t address)
{
	const struct kp_function *function = kp_vec_floor(functions, start, address);
	return function && address < function->end ? function : NULL;
}

kp_functions kp_functions_starting_in(const kp_functions *functions, struct kp_range range)
{
	return kp_vec_slice(functions, start, range.start, range.end);
}

const char *kp_origin_name(enum kp_origin origin)
{
	static const char *const names[KP_ORIGIN_COUNT] = {
		[KP_ORIGIN_SYMTAB] = "symtab",     [KP_ORIGIN_DYNSYM] = "dynsym",
		[KP_ORIGIN_DEBUG] = "debug",       [KP_ORIGIN_GO] = "go",
		[KP_ORIGIN_PLT] = "plt",           [KP_ORIGIN_JIT] = "jit",
		[KP_ORIGIN_KALLSYMS] = "kallsyms", [KP_ORIGIN_ASSUMED] = "assumed",
		[KP_ORIGIN_UNWIND] = "unwind",     [KP_ORIGIN_DISASM] = "disasm",
		[KP_ORIGIN_GAP] = "gap",           [KP_ORIGIN_INLINED] = "inlined",
	};
	return names[origin];
}

/* What follows an @, as in a stub's name, is no part of the mangled name. */
static char *demangle(const char *name)
{
	const char *suffix = strchrnul(name, '@');
	KP_AUTO_FREE char *mangled = strndup(name, (size_t)(suffix - name));
	KP_AUTO_FREE char *plain =
		mangled ? cplus_demangle(mangled, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
	char *label;
	if (!plain)
		return strdup(name);
	return asprintf(&label, "%s%s", plain, suffix) < 0 ? NULL : label;
}

char *kp_function_label(const struct kp_function *function)
{
	if (function->name)
		return kp_cap_length(demangle(function->name));
	const char *prefix = function->origin == KP_ORIGIN_GAP ? "gap" : "sub";
	char *label;
	return asprintf(&label, "%s_%" PRIx64, prefix, function->start) < 0 ? NULL : label;
}
