/* dwarf.h - open the DWARF of a file for its units and lines. This is for a worker. */
#ifndef KP_CODE_DEBUGINFO_DWARF_H
#define KP_CODE_DEBUGINFO_DWARF_H

#include <elfutils/libdwfl.h>

#include "base/containers/range.h"
#include "base/error.h"

struct kp_dwarf_file {
	Elf *elf;
	Dwarf *dwarf;
	KP_VEC(void *) unpacked; /* sections that libelf could not unpack itself */
};

struct kp_dwarf {
	Dwarf *dwarf;
	struct kp_dwarf_file own, shared;

	/* An object file, such as a .ko, is laid out and relocated by libdwfl, which then owns it.
	 */
	Dwfl *linker;
	Elf *object;
};

/* `shared_fd` is the file into which dwz has moved part of it, or -1. Both are borrowed. Whatever
 * the outcome, *dwarf must be given to kp_dwarf_deinit(). */
int kp_dwarf_init(struct kp_dwarf *dwarf, int fd, int shared_fd, struct kp_error *err);
void kp_dwarf_deinit(struct kp_dwarf *dwarf);

/* Where the DWARF of an object file has one of its sections. */
bool kp_dwarf_section_address(const struct kp_dwarf *dwarf, size_t section, uint64_t *address);

/* A walk through the runs of code of a unit or a scope, which starts zeroed. */
struct kp_dwarf_ranges {
	struct kp_range range;
	ptrdiff_t at;
	Dwarf_Addr base;
};

bool kp_dwarf_next_range(Dwarf_Die *entry, struct kp_dwarf_ranges *ranges);

#endif
