#include "code/symbols/symtab.h"

#define PACKAGE "kprof" /* bfd.h insists on a sign of autoconf */
#include <bfd.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "base/text.h"

/* libbfd has no accessor for a symbol's size. Each asymbol of an ELF file is the head of this
 * private structure; linking the library statically fixes the layout, and a test checks it. */
struct elf_symbol {
	asymbol generic;
	bfd_vma value, size;
};

static void ignore_complaint(const char *format, va_list arguments)
{
	(void)format;
	(void)arguments;
}

static void close_bfd(bfd **file)
{
	if (*file)
		bfd_close(*file);
}

/* Given a name, libbfd may close the file and open it again later, when it may be another file.
 * These let it read a descriptor instead. */
static void *stream_open(bfd *file, void *fd)
{
	(void)file;
	return fd;
}

static file_ptr stream_read(bfd *file, void *fd, void *bytes, file_ptr size, file_ptr offset)
{
	(void)file;
	return pread(*(int *)fd, bytes, (size_t)size, offset);
}

static int stream_stat(bfd *file, void *fd, struct stat *status)
{
	(void)file;
	return fstat(*(int *)fd, status);
}

/* $x and $d mark code and data on Arm and RISC-V, .L is an assembler's own label, and the rest are
 * the linker's marks for the edges of sections. */
static bool is_landmark(const char *name)
{
	static const char *const prefixes[] = {
		"$", ".L", "__start_", "__stop_", "__executable_start", "__ehdr_start"
	};
	for (size_t i = 0; i < KP_COUNT(prefixes); i++) {
		if (kp_starts_with(name, prefixes[i]))
			return true;
	}
	return strcmp(name + strspn(name, "_"), "etext") == 0;
}

static bool names_code(const asymbol *symbol)
{
	const flagword not_code = BSF_OBJECT | BSF_SECTION_SYM | BSF_FILE | BSF_THREAD_LOCAL |
				  BSF_DEBUGGING | BSF_SYNTHETIC;
	if (!symbol->name || !symbol->name[0] || (symbol->flags & not_code))
		return false;
	bool typed = symbol->flags & (BSF_FUNCTION | BSF_GNU_INDIRECT_FUNCTION);
	if (!typed && is_landmark(symbol->name))
		return false;
	/* Removing a section leaves the dynamic symbols with the numbers of the wrong ones, so the
	 * address of a function is left to say whether it is in code. */
	return symbol->section && !bfd_is_und_section(symbol->section) &&
	       !bfd_is_abs_section(symbol->section) &&
	       (typed || (symbol->section->flags & SEC_CODE));
}

/* The length of a name without its version, as in memcpy@@GLIBC_2.14. */
static size_t name_length(const asymbol *symbol)
{
	return (size_t)(strchrnul(symbol->name + 1, '@') - symbol->name);
}

static bool add_symbols(asymbol **symbols, long count, enum kp_name_source source,
			struct kp_candidates *evidence)
{
	size_t names_size = 0;
	long kept = 0;
	for (long i = 0; i < count; i++) {
		if (names_code(symbols[i])) {
			names_size += name_length(symbols[i]) + 1;
			symbols[kept++] = symbols[i];
		}
	}
	char *names = kp_candidates_allocate(evidence, names_size);
	if (!names)
		return false;

	for (long i = 0; i < kept; i++) {
		const asymbol *symbol = symbols[i];
		uint64_t start = bfd_asymbol_value(symbol);
		uint64_t size = ((const struct elf_symbol *)symbol)->size;
		struct kp_function function = { start, start + size, names, source,
						KP_BOUNDS_SYMBOL };
		names = mempcpy(names, symbol->name, name_length(symbol));
		*names++ = '\0';
		if (!kp_candidates_add(evidence, function,
				       symbol->flags & BSF_LOCAL ? KP_BINDING_LOCAL
								 : KP_BINDING_EXPORTED))
			return false;
		kp_vec_last(&evidence->list)->is_ifunc = symbol->flags & BSF_GNU_INDIRECT_FUNCTION;
	}
	return true;
}

/* Returns the number of symbols in the table, or -1 if memory ran out. */
static long read_table(bfd *file, enum kp_name_source source, struct kp_candidates *evidence)
{
	bool dynamic = source == KP_NAME_DYNSYM;
	long size = dynamic ? bfd_get_dynamic_symtab_upper_bound(file)
			    : bfd_get_symtab_upper_bound(file);
	if (size <= 0)
		return 0;
	KP_AUTO_FREE asymbol **symbols = malloc((size_t)size);
	if (!symbols)
		return -1;
	long count = dynamic ? bfd_canonicalize_dynamic_symtab(file, symbols)
			     : bfd_canonicalize_symtab(file, symbols);
	if (count <= 0)
		return 0;
	return add_symbols(symbols, count, source, evidence) ? count : -1;
}

/* The descriptor must stay where it is until the result is closed. */
static bfd *open_elf(int *fd)
{
	bfd_init();
	bfd_set_error_handler(ignore_complaint);
	KP_AUTO(close_bfd)
	bfd *file = bfd_openr_iovec("image", NULL, stream_open, fd, stream_read, NULL, stream_stat);
	if (!file)
		return NULL;
	file->flags |= BFD_DECOMPRESS;
	bool is_elf = bfd_check_format(file, bfd_object) &&
		      bfd_get_flavour(file) == bfd_target_elf_flavour;
	return is_elf ? KP_TAKE(file) : NULL;
}

bool kp_symtab_collect(int fd, enum kp_name_source source, struct kp_candidates *evidence,
		       struct kp_symbol_tables *found)
{
	KP_AUTO(close_bfd) bfd *file = open_elf(&fd);
	long in_symtab = file ? read_table(file, source, evidence) : 0;
	long in_dynsym = file ? read_table(file, KP_NAME_DYNSYM, evidence) : 0;
	*found = (struct kp_symbol_tables){ file, in_symtab > 0, in_dynsym > 0 };
	return in_symtab >= 0 && in_dynsym >= 0;
}

void *kp_read_section(int fd, const char *name, size_t *size)
{
	KP_AUTO(close_bfd) bfd *file = open_elf(&fd);
	asection *section = file ? bfd_get_section_by_name(file, name) : NULL;
	bfd_byte *contents = NULL;
	if (!section || !(section->flags & SEC_HAS_CONTENTS) ||
	    !bfd_malloc_and_get_section(file, section, &contents))
		return NULL;
	*size = bfd_section_size(section);
	return contents;
}
