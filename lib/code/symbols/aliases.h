/* aliases.h - the other names at a function's address, and which of them are different functions.
 *
 * A compiler or a linker may fold functions that have the same code, and one routine may serve as
 * both memcpy and memmove. A hit there belongs to any of them, so their names are shown together.
 * A mere alias, such as __libc_malloc beside malloc, marks no name. Symbol tables do not say which
 * is which, and spelling alone does not either: fopen64 is fopen, but hash64 is not hash. So a
 * naming convention counts only where the file gives evidence that it follows the convention. In
 * doubt, two names are different functions.
 */
#ifndef KP_CODE_SYMBOLS_ALIASES_H
#define KP_CODE_SYMBOLS_ALIASES_H

#include <stddef.h>
#include <stdint.h>

#include "base/containers/idmap.h"
#include "base/containers/intern.h"

enum {
	KP_MAX_ALIASES = 1 << 19, /* of one function; more would not fit in a saved profile */
	KP_DEFAULT_MARK_ROOM = 64,
};

/* Never changes once it is filled in. */
struct kp_aliases {
	uint32_t count;
	uint32_t distinct; /* so many names at the start each stand for a different function */
	const char *names[];
};

/* Whose conventions the names in a file follow. A later value is stronger evidence. */
enum kp_naming {
	KP_NAMING_UNKNOWN,
	KP_NAMING_MIXED, /* a C library is linked in, beside other code */
	KP_NAMING_C_LIBRARY,
	KP_NAMING_KERNEL,
};

/* What the symbol table says about one name. */
struct kp_symbol_traits {
	bool is_weak;
	bool is_old_version; /* nothing can be linked to it now; it is kept for old programs */
};

/* What a file shows about its names, besides their spelling. */
struct kp_alias_evidence {
	enum kp_naming naming;
	struct kp_idmap *traits; /* by the address of the name; only for names that have a trait */
};

static inline size_t kp_aliases_size(size_t count)
{
	return sizeof(struct kp_aliases) + count * sizeof(const char *);
}

/* Accepts NULL. */
static inline uint32_t kp_aliases_distinct(const struct kp_aliases *aliases)
{
	return aliases ? aliases->distinct : 0;
}

/* Returns a list in the pool, whose names the caller must set; NULL if memory ran out. */
struct kp_aliases *kp_aliases_create(struct kp_strings *pool, uint32_t count, uint32_t distinct);

/* Replaces a list, unless it is NULL, with a copy in the pool. False if memory ran out. */
bool kp_aliases_reintern(struct kp_strings *pool, const struct kp_aliases **aliases);

/* Demangles the symbols at the address of `symbol`, drops repeats, and puts first the earliest name
 * of each different function. The result is in the pool; NULL if memory ran out. */
const struct kp_aliases *kp_aliases_classify(struct kp_strings *pool, const char *symbol,
					     const struct kp_aliases *others,
					     const struct kp_alias_evidence *evidence);

/* Returns what follows the function's name: " (or memmove)" if the names are few and fit in `room`
 * bytes; else " (or 12 others)"; else " (+12)". It is "" if `aliases` is NULL or has no different
 * function. The caller frees it. NULL if memory ran out. */
char *kp_aliases_mark(const struct kp_aliases *aliases, size_t room);

/* True if that mark has the names. */
bool kp_aliases_fit_in_mark(const struct kp_aliases *aliases, size_t room);

/* True if that mark has words, and not just a number. */
bool kp_aliases_fit_in_words(const struct kp_aliases *aliases, size_t room);

#endif
