/* kallsyms.h - the symbols of the running kernel, from /proc/kallsyms.
 *
 * kallsyms has no sizes, so its candidates have assumed bounds; from_kernel.h checks them.
 * Addresses are run-time addresses, except that kp_kallsyms_collect() gives link-time addresses.
 */
#ifndef KP_CODE_SYMBOLS_KALLSYMS_H
#define KP_CODE_SYMBOLS_KALLSYMS_H

#include "base/containers/range.h"
#include "base/error.h"
#include "code/symbols/candidates.h"

struct kp_kallsyms;

struct kp_kernel_symbol {
	uint64_t address;
	const char *name;   /* empty for padding */
	const char *module; /* NULL in the core kernel */
	uint32_t head;      /* kp_kernel_name_head(), so that searches need not load `name` */
	uint32_t line;      /* in the file; symbols at one address stay in this order */
	char type;          /* as nm prints it */
	bool is_function;   /* neither data nor a marker */
	uint8_t padding;    /* the size of a __pfx_ or __cfi_ symbol just before it */
};

/* The start of a symbol's padding, which is where the previous function must end. */
static inline uint64_t kp_kernel_symbol_edge(const struct kp_kernel_symbol *symbol)
{
	return symbol->address - symbol->padding;
}

/* A slice of the symbols in address order, for KP_EACH(). It lives as long as the table. */
struct kp_kernel_symbols {
	const struct kp_kernel_symbol *items;
	size_t count;
};

/* The code from one symbol to the next, and the first name that kallsyms lists for it. */
struct kp_kernel_extent {
	struct kp_range code;
	const char *name;
	bool is_function; /* neither padding nor a marker */
	uint32_t number;  /* from 1, in the order that kp_kernel_names_at() found them; or 0 */
};

struct kp_kernel_extent kp_kernel_extent_make(struct kp_range code, const char *name);

/* Parses the text of /proc/kallsyms, and always frees it. Fails if the addresses are hidden. */
struct kp_kallsyms *kp_kallsyms_parse(char *text, struct kp_error *err);

/* Reads /proc/kallsyms. If the addresses are hidden, the error has a hint. */
struct kp_kallsyms *kp_kallsyms_read(struct kp_error *err);
void kp_kallsyms_destroy(struct kp_kallsyms *symbols); /* accepts NULL */

/* Relocates the core kernel's symbols as KASLR does, so that `from` becomes `to`. Drops the symbols
 * below `from`, and the symbols of modules. */
void kp_kallsyms_move_core(struct kp_kallsyms *symbols, uint64_t from, uint64_t to);

/* Returns the address of a symbol of the core kernel, or 0. */
uint64_t kp_kallsyms_address(const struct kp_kallsyms *symbols, const char *name);

/* Returns the range between two symbols of the core kernel; empty if either is missing. */
struct kp_range kp_kallsyms_between(const struct kp_kallsyms *symbols, const char *first,
				    const char *last);

/* Returns the extent that contains an address. */
struct kp_kernel_extent kp_kallsyms_extent(const struct kp_kallsyms *symbols, uint64_t address);

struct kp_kernel_symbols kp_kallsyms_in(const struct kp_kallsyms *symbols, struct kp_range range);

/* Returns the first four bytes of a name, as a number. */
uint32_t kp_kernel_name_head(const char *name);

/* True for a symbol that marks a section boundary or the padding before a function. A marker ends
 * the previous function, and names nothing. */
bool kp_kernel_name_is_marker(const char *name);

/* Returns an upper bound on the end of a module's code, which starts at range.start: the first
 * symbol in the range that is data or belongs to another module. */
uint64_t kp_kallsyms_code_end(const struct kp_kallsyms *symbols, const char *module,
			      struct kp_range range);

/* Adds a candidate, at its address minus `bias`, for each function of `module` in `range`. A NULL
 * module means the core kernel. Of the names at one address, the first is preferred, and the others
 * are added only `with_aliases`. False if memory ran out. */
bool kp_kallsyms_collect(const struct kp_kallsyms *symbols, const char *module,
			 struct kp_range range, uint64_t bias, bool with_aliases,
			 struct kp_candidates *candidates);

#endif
