/* function.h - a piece of code, and how its bounds are known. */
#ifndef KP_CODE_SYMBOLS_FUNCTION_H
#define KP_CODE_SYMBOLS_FUNCTION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/containers/range.h"

#define KP_PLT_SUFFIX "@plt"

/* In a map, origins that carry a real name come first, the more trusted before the less. */
enum kp_origin {
	KP_ORIGIN_SYMTAB,
	KP_ORIGIN_DYNSYM,
	KP_ORIGIN_DEBUG, /* a separate debug file, or MiniDebugInfo */
	KP_ORIGIN_GO,
	KP_ORIGIN_PLT,
	KP_ORIGIN_JIT,
	KP_ORIGIN_KALLSYMS,
	KP_ORIGIN_ASSUMED, /* a real name, whose extent could not be checked */
	KP_ORIGIN_UNWIND,
	KP_ORIGIN_DISASM,
	KP_ORIGIN_GAP,     /* code whose functions could not be told apart */
	KP_ORIGIN_INLINED, /* see profile/transform/expand_inlined.h; it is in no map, and in no
			      saved profile */
	KP_ORIGIN_COUNT,
};

struct kp_function {
	uint64_t start, end; /* link-time addresses; end is one past the last byte */
	const char *name;    /* as the evidence spells it, or NULL */
	enum kp_origin origin;
};

typedef KP_VEC(struct kp_function) kp_functions;

/* In functions that are sorted and do not overlap, the one that holds an address; or NULL. */
const struct kp_function *kp_functions_find(const kp_functions *functions, uint64_t address);

/* The part of sorted functions that start in a range. It refers to their memory. */
kp_functions kp_functions_starting_in(const kp_functions *functions, struct kp_range range);

static inline bool kp_origin_is_named(enum kp_origin origin)
{
	return origin <= KP_ORIGIN_ASSUMED || origin == KP_ORIGIN_INLINED;
}

/* True if `a` is the better word on an address. Bounds that were checked beat a name that was not.
 */
static inline bool kp_origin_is_surer(enum kp_origin a, enum kp_origin b)
{
	return a != KP_ORIGIN_ASSUMED && (b == KP_ORIGIN_ASSUMED || a < b);
}

/* The word that stands in the `origin` column. */
const char *kp_origin_name(enum kp_origin origin);

/* The name to show: demangled, or made from the address if there is none. The caller frees it;
 * NULL if memory ran out. */
char *kp_function_label(const struct kp_function *function);

#endif
