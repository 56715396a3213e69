/* symtab.h - candidates from the symbol tables of an ELF file: .symtab and .dynsym.
 *
 * The tables are read through libbfd, which is not thread-safe, even on separate files.
 */
#ifndef KP_CODE_SYMBOLS_SYMTAB_H
#define KP_CODE_SYMBOLS_SYMTAB_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

struct kp_symbol_tables {
	bool readable; /* libbfd accepted the file */
	bool has_symtab, has_dynsym;
};

/* Adds a candidate for each code symbol. `source` is the name source for symbols from .symtab.
 * False if memory ran out. */
bool kp_symtab_collect(int fd, enum kp_name_source source, struct kp_candidates *candidates,
		       struct kp_symbol_tables *found);

/* Adds the exported functions through PT_DYNAMIC, for a file in which libbfd finds no .dynsym. The
 * names point into the image. False if memory ran out. */
bool kp_dynsym_collect(const struct kp_elf *elf, const struct kp_image *image,
		       struct kp_candidates *candidates);

/* Returns the decompressed contents of a section, for the caller to free; or NULL. */
void *kp_read_section(int fd, const char *name, size_t *size);

#endif
