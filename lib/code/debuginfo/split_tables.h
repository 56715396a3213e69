/* split_tables.h - the tables of split DWARF that libdw does not read for kprof.
 *
 * libdw resolves the addresses of a split unit only if it has opened the .dwo file itself, which
 * the worker may not do, and it reads the index of a .dwp package only from version 0.191.
 */
#ifndef KP_CODE_DEBUGINFO_SPLIT_TABLES_H
#define KP_CODE_DEBUGINFO_SPLIT_TABLES_H

#include "base/containers/range.h"
#include "base/cursor.h"

/* The sections of one split unit. In a package, all but the strings are parts of a section. */
enum kp_split_section {
	KP_SPLIT_INFO,
	KP_SPLIT_ABBREV,
	KP_SPLIT_STR_OFFSETS,
	KP_SPLIT_STR,
	KP_SPLIT_RNGLISTS,
	KP_SPLIT_SECTION_COUNT,
};

/* Narrows the sections of a package to the unit with a DWO id, by .debug_cu_index of version 2 or
 * 5. False if the index lacks the unit, or is damaged. */
bool kp_package_select(struct kp_cursor index, uint64_t id,
		       struct kp_cursor sections[static KP_SPLIT_SECTION_COUNT]);

/* What the addresses of one split unit refer to. */
struct kp_split_tables {
	uint16_t version;
	uint8_t address_size, offset_size;
	uint64_t base;              /* DW_AT_low_pc of the skeleton */
	struct kp_cursor addresses; /* .debug_addr, from the unit's base */
	struct kp_cursor lists;     /* what an offset in DW_AT_ranges is relative to */
	uint64_t offsets_at;        /* in `lists`: the array that DW_FORM_rnglistx indexes */
};

/* The bytes of a section from an offset on. Failed if the offset is beyond the end. */
static inline struct kp_cursor kp_split_from(struct kp_cursor section, uint64_t offset)
{
	kp_cursor_take(&section, offset);
	return section;
}

/* Returns 0, as for discarded code, if the index is out of range. */
uint64_t kp_split_address(const struct kp_split_tables *tables, uint64_t index);

/* Finds the range list with an index, as an offset in `lists`. */
uint64_t kp_split_list_offset(const struct kp_split_tables *tables, uint64_t index);

/* Reads the next range of a list, and advances the list and its base address. False at its end. */
bool kp_split_list_next(const struct kp_split_tables *tables, struct kp_cursor *list,
			uint64_t *base, struct kp_range *range);

#endif
