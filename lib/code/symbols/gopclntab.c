#include "code/symbols/gopclntab.h"

#include <elf.h>

#include "base/macros.h"

#define GO_1_2 UINT32_C(0xfffffffb)
#define GO_1_16 UINT32_C(0xfffffffa)
#define GO_1_18 UINT32_C(0xfffffff0)
#define GO_1_20 UINT32_C(0xfffffff1)

enum {
	WORD = 8,
	HEADER_TEXT_WORD = 3,  /* where a header since 1.18 gives the start of the code */
	MODULE_TEXT_WORD = 22, /* and where the runtime's record of the module does */
};

struct table {
	const struct kp_image *image;
	uint64_t address;
	uint8_t quantum; /* the unit of code offsets */
	bool narrow;     /* functions start at 32-bit offsets from `text`, not at addresses */
	uint64_t text, count;
	uint64_t names, pc_tables, index, records; /* addresses */
};

/* In a position-independent program, a pointer may be in a relocation and not in its place. */
struct pointer_search {
	uint64_t place, value;
};

static bool seek_place(void *context, uint64_t place, uint64_t value)
{
	struct pointer_search *search = context;
	if (place == search->place)
		search->value = value;
	return place != search->place;
}

static uint64_t pointer_at(const struct kp_image *image, uint64_t place)
{
	struct kp_cursor in = kp_image_at(image, place);
	struct pointer_search search = { place, kp_cursor_u64(&in) };
	if (!search.value)
		kp_image_each_pointer(image, seek_place, &search);
	return search.value;
}

/* The record of the module starts with a pointer to the table. */
static bool seek_module(void *context, uint64_t place, uint64_t value)
{
	struct table *table = context;
	if (value == table->address)
		table->text = pointer_at(table->image, place + (uint64_t)MODULE_TEXT_WORD * WORD);
	return !kp_ranges_find(&table->image->code, table->text);
}

static bool read_header(struct table *table)
{
	struct kp_cursor in = kp_image_at(table->image, table->address);
	uint32_t version = kp_cursor_u32(&in);
	table->narrow = version == GO_1_18 || version == GO_1_20;
	if ((!table->narrow && version != GO_1_16 && version != GO_1_2) || kp_cursor_u16(&in) != 0)
		return false;
	table->quantum = kp_cursor_u8(&in);
	if (kp_cursor_u8(&in) != WORD || !table->quantum || table->quantum > 4)
		return false;
	table->count = kp_cursor_u64(&in);

	if (version == GO_1_2) {
		table->names = table->pc_tables = table->records = table->address;
		table->index = table->address + 2 * sizeof(uint64_t);
		return !in.failed;
	}
	kp_cursor_take(&in, table->narrow ? 2 * WORD : WORD);
	table->names = table->address + kp_cursor_u64(&in);
	kp_cursor_take(&in, 2 * sizeof(uint64_t));
	table->pc_tables = table->address + kp_cursor_u64(&in);
	table->index = table->records = table->address + kp_cursor_u64(&in);
	if (in.failed || !table->narrow)
		return !in.failed;
	table->text = pointer_at(table->image, table->address + (uint64_t)HEADER_TEXT_WORD * WORD);
	return kp_ranges_find(&table->image->code, table->text) ||
	       !kp_image_each_pointer(table->image, seek_module, table);
}

static uint64_t read_field(const struct table *table, struct kp_cursor *in)
{
	return table->narrow ? kp_cursor_u32(in) : kp_cursor_u64(in);
}

/* The index gives only starts. The table of stack depths covers a function exactly, as pairs of
 * a change in depth and a length. */
static uint64_t size_from_depths(const struct table *table, uint32_t offset)
{
	struct kp_cursor in = kp_image_at(table->image, table->pc_tables + offset);
	uint64_t size = 0;
	while (offset && (kp_cursor_varint(&in) || !size) && !in.failed)
		size += (kp_cursor_varint(&in) ?: UINT32_MAX) * table->quantum;
	return size;
}

/* False if the entry contradicts its record, as it would if this were no table at all. */
static bool read_function(const struct table *table, struct kp_cursor *index,
			  struct kp_function *function)
{
	uint64_t entry = read_field(table, index);
	struct kp_cursor record =
		kp_image_at(table->image, table->records + read_field(table, index));
	struct kp_cursor ahead = *index;
	uint64_t next_entry = read_field(table, &ahead);
	if (read_field(table, &record) != entry || next_entry < entry)
		return false;

	struct kp_cursor name = kp_image_at(table->image, table->names + kp_cursor_u32(&record));
	kp_cursor_take(&record, 2 * sizeof(uint32_t));
	uint64_t size = KP_MIN(size_from_depths(table, kp_cursor_u32(&record)), next_entry - entry);
	*function = (struct kp_function){ table->text + entry, table->text + entry + size,
					  kp_cursor_string(&name), KP_NAME_GO, KP_BOUNDS_SYMBOL };
	return function->name && !record.failed && !ahead.failed;
}

/* Returns the number of functions, or -1 if memory ran out. */
static long claim_table(const struct kp_image *image, uint64_t address,
			struct kp_candidates *evidence)
{
	struct table table = { .image = image, .address = address };
	if (!read_header(&table))
		return 0;
	struct kp_cursor index = kp_image_at(image, table.index);
	struct kp_function function;
	long claimed = 0;
	for (; (uint64_t)claimed < table.count && read_function(&table, &index, &function);
	     claimed++) {
		if (*function.name && !kp_candidates_add(evidence, function, KP_BINDING_EXPORTED))
			return -1;
	}
	return claimed;
}

bool kp_gopclntab_collect(const struct kp_elf *elf, const struct kp_image *image,
			  struct kp_candidates *evidence)
{
	if (image->machine == EM_NONE)
		return true;
	const struct kp_elf_section *section = kp_elf_section(elf, ".gopclntab");
	if (section)
		return claim_table(image, section->address, evidence) >= 0;
	if (elf->sections.count && !kp_elf_section(elf, ".go.buildinfo") &&
	    !kp_elf_section(elf, ".note.go.buildid"))
		return true;

	/* An external linker merges the table into other data. All versions share these bytes. */
	static const uint8_t mark[] = { 0xff, 0xff, 0xff, 0, 0 };
	long claimed = 0;
	KP_EACH(span, &image->spans) {
		const uint8_t *end = span->bytes + (span->range.end - span->range.start);
		for (const uint8_t *at = span->bytes + 1;
		     !claimed && (at = memmem(at, (size_t)(end - at), mark, sizeof mark)); at++)
			claimed = claim_table(image,
					      span->range.start + (uint64_t)(at - 1 - span->bytes),
					      evidence);
	}
	return claimed >= 0;
}
