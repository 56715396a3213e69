/* symtab.h - evidence from the symbol tables of an ELF file, read through libbfd.
 *
 * libbfd is not thread-safe, even on separate files.
 */
#ifndef KP_CODE_SYMBOLS_SYMTAB_H
#define KP_CODE_SYMBOLS_SYMTAB_H

#include "code/symbols/candidates.h"

struct kp_symbol_tables {
	bool readable;   /* libbfd accepted the file */
	bool has_symtab; /* it has not been stripped */
	bool has_dynsym;
};

/* Adds a claim for each symbol that names code. Those of the full table get the origin given.
 * False if memory ran out. */
bool kp_symtab_collect(int fd, enum kp_name_source source, struct kp_candidates *evidence,
		       struct kp_symbol_tables *found);

/* Returns the contents of a section, decompressed, for the caller to free; or NULL. */
void *kp_read_section(int fd, const char *name, size_t *size);

#endif
