#include "code/debuginfo/cu_ranges.h"

#include "code/debuginfo/dwarf.h"

int kp_cu_ranges_each(int fd, void (*visit)(const char *path, struct kp_range code, void *context),
		      void *context, struct kp_error *err)
{
	KP_AUTO(kp_dwarf_deinit) struct kp_dwarf file;
	if (kp_dwarf_init(&file, fd, -1, err))
		return -1;
	Dwarf_Die head;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(file.dwarf, unit, &unit, NULL, NULL, &head, NULL) == 0;) {
		const char *path = dwarf_diename(&head);
		for (struct kp_dwarf_ranges each = { 0 };
		     path && kp_dwarf_next_range(&head, &each);)
			visit(path, each.range, context);
	}
	return 0;
}
