/* The tables of split DWARF. An input is a byte of flags, a DWO id, an index, and then bytes that
 * are read as the index of a package, as each of its sections, and as a unit's tables. */
#include "code/debuginfo/split_tables.h"
#include "fuzz.h"

static void try_package(struct kp_cursor in, uint64_t id)
{
	struct kp_cursor sections[KP_SPLIT_SECTION_COUNT];
	for (size_t i = 0; i < KP_COUNT(sections); i++)
		sections[i] = in;
	bool found = kp_package_select(in, id, sections);
	for (size_t i = 0; i < KP_COUNT(sections); i++) {
		insist(found || (sections[i].at == in.at && sections[i].left == in.left));
		digest(sections[i].at, sections[i].left);
	}
}

static void try_list(const struct kp_split_tables *tables, uint64_t offset)
{
	struct kp_cursor list = kp_split_from(tables->lists, offset);
	uint64_t base = tables->base;
	struct kp_range range;
	for (size_t left = list.left; kp_split_list_next(tables, &list, &base, &range);
	     left = list.left)
		insist(list.left < left);
}

FUZZ(in)
{
	uint8_t flags = kp_cursor_u8(&in);
	uint64_t id = kp_cursor_u64(&in);
	uint64_t index = kp_cursor_varint(&in);
	try_package(in, id);

	const struct kp_split_tables tables = { .version = flags & 1 ? 5 : 4,
						.address_size = flags & 2 ? 4 : 8,
						.offset_size = flags & 4 ? 8 : 4,
						.base = id,
						.addresses = in,
						.lists = in,
						.offsets_at = flags >> 3 };
	try_list(&tables, index);
	try_list(&tables, kp_split_list_offset(&tables, index));
}
