/* split_unit.h - open the split unit of a skeleton, from a .dwo or .dwp file. Only for the worker.
 *
 * libdw is given the unit's sections as an ELF file in memory. It reads the DIEs and their strings,
 * and split_tables.h gives their addresses.
 */
#ifndef KP_CODE_DEBUGINFO_SPLIT_UNIT_H
#define KP_CODE_DEBUGINFO_SPLIT_UNIT_H

#include "code/debuginfo/dwarf.h"
#include "code/debuginfo/split_files.h"
#include "code/debuginfo/split_tables.h"

/* The candidates of one module. Set `files`, and zero the rest. */
struct kp_split_reader {
	const kp_split_files *files;
	struct kp_dwarf_file *opened; /* one for each file; each is opened at its first use */
};

/* Call this after closing the units. */
void kp_split_reader_deinit(struct kp_split_reader *reader);

struct kp_split_unit {
	Dwarf_Die die;
	struct kp_split_tables tables;
	struct kp_cursor info;
	struct kp_dwarf_file file;
};

/* False if the unit is not a skeleton. The strings live as long as the DWARF. */
bool kp_skeleton_read(Dwarf_Die *unit, struct kp_skeleton *skeleton);

/* Opens the unit that has the skeleton's DWO id. On failure the error names the file that should
 * have held the unit, and has a remedy. */
struct kp_split_unit *kp_split_unit_open(struct kp_split_reader *reader, Dwarf_Die *skeleton,
					 struct kp_error *err);
void kp_split_unit_close(struct kp_split_unit *unit); /* accepts NULL */

/* kp_dwarf_next_range() for a DIE of a split unit. */
bool kp_split_next_range(const struct kp_split_unit *unit, Dwarf_Die *die,
			 struct kp_dwarf_ranges *ranges);

#endif
