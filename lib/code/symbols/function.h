/* function.h - a range of code, with the source of its name and the source of its bounds.
 *
 * The two sources are independent. A symbol with no size gives only a name, an FDE gives only
 * bounds, and one function may have both. The user sees one word for the pair: the origin.
 */
#ifndef KP_CODE_SYMBOLS_FUNCTION_H
#define KP_CODE_SYMBOLS_FUNCTION_H

#include "base/containers/range.h"
#include "code/symbols/aliases.h"

#define KP_PLT_SUFFIX "@plt"

enum kp_name_source {
	KP_NAME_NONE,
	KP_NAME_SYMTAB,
	KP_NAME_DYNSYM,
	KP_NAME_DEBUG, /* a separate debug file, or MiniDebugInfo */
	KP_NAME_GO,
	KP_NAME_PLT,
	KP_NAME_JIT,
	KP_NAME_KALLSYMS,
	KP_NAME_INLINED, /* only after kp_expand_inlined(); never in a map or a saved profile */
};

enum kp_bounds_source {
	KP_BOUNDS_SYMBOL, /* the source of the name gave a size too */
	KP_BOUNDS_FDE,
	KP_BOUNDS_DISASM,
	KP_BOUNDS_ASSUMED, /* the function is assumed to extend to the next symbol */
	KP_BOUNDS_GAP,     /* code that could not be split into functions */
	KP_BOUNDS_LABEL,   /* none: an assembler label, which need not be a function; only in a
			      candidate */
};

struct kp_function {
	uint64_t start, end; /* link-time addresses; end is one past the last byte */
	/* In a function map: the mangled name, or NULL. In a profile: see kp_function_label(). */
	const char *name;
	enum kp_name_source named_by;
	enum kp_bounds_source bounded_by;
	/* The other names at its start, or NULL. In a function map they are mangled, and none
	 * counts as distinct until kp_funcmap_classify(). */
	const struct kp_aliases *aliases;
};

typedef KP_VEC(struct kp_function) kp_functions;

/* One row of the table of origins in function.c. */
struct kp_origin {
	const char *word; /* in the `origin` column */
	uint8_t number;   /* in a saved profile, where it never changes; 0 if it is not saved */
	enum kp_name_source named_by;
	enum kp_bounds_source bounded_by;
};

const struct kp_origin *kp_function_origin(const struct kp_function *function);

/* Sets both sources from the number of an origin. False if no origin has the number. */
bool kp_function_set_origin(struct kp_function *function, uint64_t number);

/* True if the origin of `a` is more reliable than the origin of `b`. */
static inline bool kp_function_outranks(const struct kp_function *a, const struct kp_function *b)
{
	return kp_function_origin(a) < kp_function_origin(b);
}

static inline bool kp_function_is_named(const struct kp_function *function)
{
	return function->named_by != KP_NAME_NONE;
}

/* Returns the name to show: demangled, or sub_ADDRESS or gap_ADDRESS if there is no name. The
 * caller frees it. NULL if memory ran out. */
char *kp_function_label(const struct kp_function *function);

/* kp_function_label(), and then the mark of any different functions that share the code. */
char *kp_function_marked_label(const struct kp_function *function);

/* Returns the function at an address, or NULL. `functions` must be sorted and must not overlap. */
const struct kp_function *kp_functions_find(const kp_functions *functions, uint64_t address);

/* Returns the sorted functions that start in a range, as a borrowed slice. */
kp_functions kp_functions_starting_in(const kp_functions *functions, struct kp_range range);

#endif
