#include "unit.h"

#include <elf.h>

#include "base/file.h"
#include "code/symbols/kmod.h"

enum {
	TEXT = 1,
	INIT_TEXT,
	SYMBOLS,
	NAMES,
	SECTION_COUNT
};

struct object {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
	Elf64_Sym symbols[4];
	char names[16];
};

#define FUNCTION(name, section, offset)                                          \
	{                                                                        \
		name, ELF64_ST_INFO(STB_LOCAL, STT_FUNC), 0, section, offset, 16 \
	}
#define TABLE(member) .sh_offset = offsetof(struct object, member), .sh_size = sizeof object.member

/* .text has "work" and "reset", and .init.text has a "reset" from another source file. */
static const struct object object = {
	.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				 EV_CURRENT },
		    .e_type = ET_REL,
		    .e_version = EV_CURRENT,
		    .e_shoff = offsetof(struct object, sections),
		    .e_shentsize = sizeof(Elf64_Shdr),
		    .e_shnum = SECTION_COUNT },
	.sections[TEXT] = { .sh_type = SHT_NOBITS, .sh_size = 32 },
	.sections[INIT_TEXT] = { .sh_type = SHT_NOBITS, .sh_size = 16 },
	.sections[SYMBOLS] = { .sh_type = SHT_SYMTAB, .sh_link = NAMES, TABLE(symbols) },
	.sections[NAMES] = { .sh_type = SHT_STRTAB, TABLE(names) },
	.symbols = { { 0 },
		     FUNCTION(1, TEXT, 0),
		     FUNCTION(6, TEXT, 16),
		     FUNCTION(6, INIT_TEXT, 0) },
	.names = "\0work\0reset",
};

TEST(freed_init_code_is_not_placed_by_a_loaded_symbol_of_the_same_name)
{
	KP_AUTO_CLOSE int fd = kp_memfd_from(&object, sizeof object);
	KP_AUTO(kp_candidates_deinit) struct kp_candidates loaded = { 0 };
	KP_AUTO(kp_kmod_layout_deinit) struct kp_kmod_layout layout = { 0 };
	struct kp_function work = { 0x100, 0x110, "work", KP_NAME_KALLSYMS,
				    .bounded_by = KP_BOUNDS_ASSUMED };
	struct kp_function reset = { 0x110, 0x120, "reset", KP_NAME_KALLSYMS,
				     .bounded_by = KP_BOUNDS_ASSUMED };
	require(kp_candidates_add(&loaded, work, KP_BINDING_LOCAL) &&
		kp_candidates_add(&loaded, reset, KP_BINDING_LOCAL) &&
		kp_kmod_layout_init(&layout, fd, &loaded));
	require(layout.sections.count == 1);
	assert_int_equal(layout.sections.items[0].index, TEXT);
	assert_int_equal(layout.sections.items[0].range.start, 0x100);
}

RUN_TESTS(cmocka_unit_test(freed_init_code_is_not_placed_by_a_loaded_symbol_of_the_same_name))
