/* kallsyms.h - the running kernel's own list of its symbols.
 *
 * The list has no sizes, so its claims have the origin `assumed`: see kernelpart.h. Addresses here
 * are run-time addresses; kp_kallsyms_collect() alone gives link-time ones.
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
	uint32_t head;      /* of the name, so that a search need not fetch every name */
	char type;          /* as nm prints it */
	bool is_function;   /* not data, nor a marker */
	uint8_t padding;    /* bytes before it that had a symbol of their own */
};

/* Where whatever comes before a symbol must end. */
static inline uint64_t kp_kernel_symbol_edge(const struct kp_kernel_symbol *symbol)
{
	return symbol->address - symbol->padding;
}

/* A part of the list, by address, for KP_EACH(). It lives as long as the list. */
struct kp_kernel_symbols {
	const struct kp_kernel_symbol *items;
	size_t count;
};

/* Parses the text of /proc/kallsyms, and takes it over whatever the outcome. Fails if the kernel
 * has hidden the addresses. */
struct kp_kallsyms *kp_kallsyms_parse(char *text, struct kp_error *err);

/* Reads /proc/kallsyms. If that is refused, the error has the remedy. */
struct kp_kallsyms *kp_kallsyms_read(struct kp_error *err);
void kp_kallsyms_destroy(struct kp_kallsyms *symbols); /* accepts NULL */

/* Moves the core kernel's symbols as KASLR would have, so that what is at `from` is at `to`. Those
 * below it, and those of modules, are dropped. */
void kp_kallsyms_move_core(struct kp_kallsyms *symbols, uint64_t from, uint64_t to);

/* Appends the extent, up to the next symbol, of each function of the core kernel whose name starts
 * with `prefix`, of four bytes or more. False if memory ran out. */
bool kp_kallsyms_find(const struct kp_kallsyms *symbols, const char *prefix, kp_ranges *extents);

/* From one symbol of the core kernel to another; empty if either is missing. */
struct kp_range kp_kallsyms_between(const struct kp_kallsyms *symbols, const char *first,
				    const char *last);

/* From the symbol at or before an address to the next. */
struct kp_range kp_kallsyms_around(const struct kp_kallsyms *symbols, uint64_t address);

struct kp_kernel_symbols kp_kallsyms_in(const struct kp_kallsyms *symbols, struct kp_range range);

/* Its first four bytes. */
uint32_t kp_kernel_name_head(const char *name);

/* Some symbols mark the edge of a section, or the padding before a function. They end the
 * function before them, and name nothing. */
bool kp_kernel_name_is_marker(const char *name);

/* The latest that a module's code, which starts `range`, can end: at the first symbol there that
 * is data, or another's. */
uint64_t kp_kallsyms_code_end(const struct kp_kallsyms *symbols, const char *module,
			      struct kp_range range);

/* Claims the code in `range` for the symbols of a loadable module, or of the core kernel if
 * `module` is NULL, at their address less `bias`. False if memory ran out. */
bool kp_kallsyms_collect(const struct kp_kallsyms *symbols, const char *module,
			 struct kp_range range, uint64_t bias, struct kp_candidates *evidence);

#endif
