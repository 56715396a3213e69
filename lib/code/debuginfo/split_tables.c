#include "code/debuginfo/split_tables.h"

#include <dwarf.h>

#include "base/macros.h"

enum {
	GNU_INDEX_VERSION = 2,
	DWARF_5 = 5,
};

static uint64_t number_at(struct kp_cursor array, uint64_t index, size_t size)
{
	struct kp_cursor in = kp_split_from(array, index <= UINT32_MAX ? index * size : UINT64_MAX);
	return kp_cursor_number(&in, size, false);
}

/* Returns the row of a unit, counted from 1, or 0. The hash table uses double hashing. */
static uint64_t find_row(struct kp_cursor ids, struct kp_cursor rows, uint32_t slots, uint64_t id)
{
	uint64_t slot = id;
	for (uint32_t tried = 0; tried < slots; tried++, slot += id >> 32 | 1) {
		uint64_t row = number_at(rows, slot & (slots - 1), sizeof(uint32_t));
		if (!row || number_at(ids, slot & (slots - 1), sizeof id) == id)
			return row;
	}
	return 0;
}

/* The DW_SECT_* numbers. Version 2 has macros where version 5 has range lists. */
static enum kp_split_section section_of(uint64_t column, uint32_t version)
{
	switch (column) {
	case 1:
		return KP_SPLIT_INFO;
	case 3:
		return KP_SPLIT_ABBREV;
	case 6:
		return KP_SPLIT_STR_OFFSETS;
	case 8:
		return version == DWARF_5 ? KP_SPLIT_RNGLISTS : KP_SPLIT_SECTION_COUNT;
	default:
		return KP_SPLIT_SECTION_COUNT;
	}
}

bool kp_package_select(struct kp_cursor index, uint64_t id,
		       struct kp_cursor sections[static KP_SPLIT_SECTION_COUNT])
{
	const size_t cell = sizeof(uint32_t);
	uint32_t version = kp_cursor_u32(&index);
	uint64_t columns = kp_cursor_u32(&index);
	uint64_t units = kp_cursor_u32(&index);
	uint32_t slots = kp_cursor_u32(&index);
	struct kp_cursor rows = kp_split_from(index, slots * (uint64_t)sizeof id);
	struct kp_cursor cells = kp_split_from(rows, slots * (uint64_t)cell);
	if ((version != GNU_INDEX_VERSION && version != DWARF_5) ||
	    columns > cells.left / cell / (2 * units + 1))
		return false;
	uint64_t row = find_row(index, rows, slots, id);
	if (!row || row > units)
		return false;

	/* A row of section numbers is followed by the rows of offsets, and then those of sizes. */
	struct kp_cursor parts[KP_SPLIT_SECTION_COUNT] = { [KP_SPLIT_STR] =
								   sections[KP_SPLIT_STR] };
	for (uint64_t column = 0; column < columns; column++) {
		enum kp_split_section section = section_of(number_at(cells, column, cell), version);
		uint64_t offset = number_at(cells, row * columns + column, cell);
		uint64_t size = number_at(cells, (units + row) * columns + column, cell);
		if (section == KP_SPLIT_SECTION_COUNT || !size)
			continue;
		struct kp_cursor rest = kp_split_from(sections[section], offset);
		if (size > rest.left)
			return false;
		parts[section] = kp_cursor_make(rest.at, size);
	}
	memcpy(sections, parts, sizeof parts);
	return true;
}

uint64_t kp_split_address(const struct kp_split_tables *tables, uint64_t index)
{
	return number_at(tables->addresses, index, tables->address_size);
}

uint64_t kp_split_list_offset(const struct kp_split_tables *tables, uint64_t index)
{
	uint64_t offset = number_at(kp_split_from(tables->lists, tables->offsets_at), index,
				    tables->offset_size);
	return offset ? tables->offsets_at + offset : UINT64_MAX;
}

static uint64_t read_address(const struct kp_split_tables *tables, struct kp_cursor *list)
{
	return kp_cursor_number(list, tables->address_size, false);
}

/* DWARF 4 has pairs of offsets. The largest address in place of the first sets the base. */
static bool next_pair(const struct kp_split_tables *tables, struct kp_cursor *list, uint64_t *base,
		      struct kp_range *range)
{
	uint64_t largest = tables->address_size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
	for (;;) {
		uint64_t start = read_address(tables, list);
		uint64_t end = read_address(tables, list);
		*range = (struct kp_range){ *base + start, *base + end };
		if (start != largest)
			return (start || end) && !list->failed;
		*base = end;
	}
}

bool kp_split_list_next(const struct kp_split_tables *tables, struct kp_cursor *list,
			uint64_t *base, struct kp_range *range)
{
	if (tables->version < DWARF_5)
		return next_pair(tables, list, base, range);
	for (;;) {
		uint8_t kind = kp_cursor_u8(list);
		switch (kind) {
		case DW_RLE_base_addressx:
			*base = kp_split_address(tables, kp_cursor_varint(list));
			continue;
		case DW_RLE_base_address:
			*base = read_address(tables, list);
			continue;
		case DW_RLE_offset_pair:
			range->start = *base + kp_cursor_varint(list);
			range->end = *base + kp_cursor_varint(list);
			break;
		case DW_RLE_startx_endx:
		case DW_RLE_startx_length:
			range->start = kp_split_address(tables, kp_cursor_varint(list));
			range->end = kind == DW_RLE_startx_endx
					     ? kp_split_address(tables, kp_cursor_varint(list))
					     : range->start + kp_cursor_varint(list);
			break;
		case DW_RLE_start_end:
		case DW_RLE_start_length:
			range->start = read_address(tables, list);
			range->end = kind == DW_RLE_start_end
					     ? read_address(tables, list)
					     : range->start + kp_cursor_varint(list);
			break;
		default:
			return false;
		}
		return !list->failed;
	}
}
