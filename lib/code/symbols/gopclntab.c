#include "code/symbols/gopclntab.h"

#include "base/macros.h"

#define GO_1_2 UINT32_C(0xfffffffb)
#define GO_1_16 UINT32_C(0xfffffffa)
#define GO_1_18 UINT32_C(0xfffffff0)
#define GO_1_20 UINT32_C(0xfffffff1)

enum {
	WORD = 8,
	HEADER_TEXT_WORD = 3,  /* the index of pcHeader.textStart, since Go 1.18 */
	MODULE_TEXT_WORD = 22, /* the index of moduledata.text */
};

struct table {
	const struct kp_image *image;
	uint64_t address;
	uint8_t quantum;  /* the unit of code offsets */
	bool has_offsets; /* function starts are 32-bit offsets from `text`, not addresses */
	uint64_t text, count;
	uint64_t names, pc_tables, index, funcs; /* addresses */
};

/* In a position-independent program, the value of a pointer may be only in a relocation. */
struct pointer_search {
	uint64_t address, value;
};

static bool match_address(void *context, uint64_t address, uint64_t value)
{
	struct pointer_search *search = context;
	if (address == search->address)
		search->value = value;
	return address != search->address;
}

static uint64_t pointer_at(const struct kp_image *image, uint64_t address)
{
	struct kp_cursor in = kp_image_at(image, address);
	struct pointer_search search = { address, kp_cursor_u64(&in) };
	if (!search.value)
		kp_image_each_pointer(image, match_address, &search);
	return search.value;
}

/* The runtime's moduledata starts with a pointer to the table. */
static bool match_moduledata(void *context, uint64_t address, uint64_t value)
{
	struct table *table = context;
	if (value == table->address)
		table->text = pointer_at(table->image, address + (uint64_t)MODULE_TEXT_WORD * WORD);
	return !kp_ranges_find(&table->image->code, table->text);
}

static bool read_header(struct table *table)
{
	struct kp_cursor in = kp_image_at(table->image, table->address);
	uint32_t version = kp_cursor_u32(&in);
	table->has_offsets = version == GO_1_18 || version == GO_1_20;
	if ((!table->has_offsets && version != GO_1_16 && version != GO_1_2) ||
	    kp_cursor_u16(&in) != 0)
		return false;
	table->quantum = kp_cursor_u8(&in);
	if (kp_cursor_u8(&in) != WORD || !table->quantum || table->quantum > 4)
		return false;
	table->count = kp_cursor_u64(&in);

	if (version == GO_1_2) {
		table->names = table->pc_tables = table->funcs = table->address;
		table->index = table->address + 2 * sizeof(uint64_t);
		return !in.failed;
	}
	kp_cursor_take(&in, table->has_offsets ? 2 * WORD : WORD);
	table->names = table->address + kp_cursor_u64(&in);
	kp_cursor_take(&in, 2 * sizeof(uint64_t));
	table->pc_tables = table->address + kp_cursor_u64(&in);
	table->index = table->funcs = table->address + kp_cursor_u64(&in);
	if (in.failed || !table->has_offsets)
		return !in.failed;
	table->text = pointer_at(table->image, table->address + (uint64_t)HEADER_TEXT_WORD * WORD);
	return kp_ranges_find(&table->image->code, table->text) ||
	       !kp_image_each_pointer(table->image, match_moduledata, table);
}

static uint64_t read_field(const struct table *table, struct kp_cursor *in)
{
	return table->has_offsets ? kp_cursor_u32(in) : kp_cursor_u64(in);
}

/* The index gives only function starts. The pcsp table covers a function exactly, with pairs of a
 * change in stack depth and a code length. */
static uint64_t size_from_pcsp(const struct table *table, uint32_t offset)
{
	struct kp_cursor in = kp_image_at(table->image, table->pc_tables + offset);
	uint64_t size = 0;
	while (offset && (kp_cursor_varint(&in) || !size) && !in.failed)
		size += (kp_cursor_varint(&in) ?: UINT32_MAX) * table->quantum;
	return size;
}

/* False if the index entry contradicts its _func structure, as it does in a false table. */
static bool read_function(const struct table *table, struct kp_cursor *index,
			  struct kp_function *function)
{
	uint64_t entry = read_field(table, index);
	struct kp_cursor func = kp_image_at(table->image, table->funcs + read_field(table, index));
	struct kp_cursor ahead = *index;
	uint64_t next_entry = read_field(table, &ahead);
	if (read_field(table, &func) != entry || next_entry < entry)
		return false;

	struct kp_cursor name = kp_image_at(table->image, table->names + kp_cursor_u32(&func));
	kp_cursor_take(&func, 2 * sizeof(uint32_t));
	uint64_t size = KP_MIN(size_from_pcsp(table, kp_cursor_u32(&func)), next_entry - entry);
	*function = (struct kp_function){ table->text + entry, table->text + entry + size,
					  kp_cursor_string(&name), KP_NAME_GO, KP_BOUNDS_SYMBOL };
	return function->name && !func.failed && !ahead.failed;
}

/* Returns the number of functions, or -1 if memory ran out. */
static long add_table(const struct kp_image *image, uint64_t address,
		      struct kp_candidates *candidates)
{
	struct table table = { .image = image, .address = address };
	if (!read_header(&table))
		return 0;
	struct kp_cursor index = kp_image_at(image, table.index);
	struct kp_function function;
	long added = 0;
	for (; (uint64_t)added < table.count && read_function(&table, &index, &function); added++) {
		if (*function.name && !kp_candidates_add(candidates, function, KP_BINDING_EXPORTED))
			return -1;
	}
	return added;
}

bool kp_gopclntab_collect(const struct kp_elf *elf, const struct kp_image *image,
			  struct kp_candidates *candidates)
{
	if (image->machine == EM_NONE)
		return true;
	const struct kp_elf_section *section = kp_elf_section(elf, ".gopclntab");
	if (section)
		return add_table(image, section->address, candidates) >= 0;
	if (elf->sections.count && !kp_elf_section(elf, ".go.buildinfo") &&
	    !kp_elf_section(elf, ".note.go.buildid"))
		return true;

	/* An external linker merges the table into other data. Search for the magic bytes that all
	 * versions share. */
	static const uint8_t magic[] = { 0xff, 0xff, 0xff, 0, 0 };
	long added = 0;
	KP_EACH(span, &image->spans) {
		const uint8_t *end = span->bytes + (span->range.end - span->range.start);
		for (const uint8_t *at = span->bytes + 1;
		     !added && (at = memmem(at, (size_t)(end - at), magic, sizeof magic)); at++)
			added = add_table(image,
					  span->range.start + (uint64_t)(at - 1 - span->bytes),
					  candidates);
	}
	return added >= 0;
}
