#include "code/symbols/gopclntab.h"

#include "base/macros.h"

static const uint32_t magics[] = { [KP_GO_1_2] = 0xfffffffb,
				   [KP_GO_1_16] = 0xfffffffa,
				   [KP_GO_1_18] = 0xfffffff0,
				   [KP_GO_1_20] = 0xfffffff1 };

enum {
	WORD = 8,
	HEADER_TEXT_WORD = 3,  /* the index of pcHeader.textStart, since Go 1.18 */
	MODULE_TEXT_WORD = 22, /* the index of moduledata.text */
};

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

uint64_t kp_go_pointer_at(const struct kp_go_table *table, uint64_t address)
{
	struct kp_cursor in = kp_image_at(table->image, address);
	struct pointer_search search = { address, kp_cursor_u64(&in) };
	if (!search.value)
		kp_image_each_pointer(table->image, match_address, &search);
	return search.value;
}

static uint64_t text_of_module(const struct kp_go_table *table, uint64_t module)
{
	return kp_go_pointer_at(table, module + (uint64_t)MODULE_TEXT_WORD * WORD);
}

struct module_search {
	const struct kp_go_table *table;
	uint64_t found;
};

/* The runtime's moduledata starts with a pointer to the table. */
static bool match_moduledata(void *context, uint64_t address, uint64_t value)
{
	struct module_search *search = context;
	const struct kp_go_table *table = search->table;
	if (value == table->address &&
	    kp_ranges_find(&table->image->code, text_of_module(table, address)))
		search->found = address;
	return !search->found;
}

uint64_t kp_go_moduledata(const struct kp_go_table *table)
{
	struct module_search search = { table, 0 };
	kp_image_each_pointer(table->image, match_moduledata, &search);
	return search.found;
}

static bool has_offsets(const struct kp_go_table *table)
{
	return table->version >= KP_GO_1_18;
}

/* An entry of the index is two fields: the start of a function, and the offset of its _func. */
static struct kp_cursor index_entry(const struct kp_go_table *table, uint64_t index)
{
	size_t field = has_offsets(table) ? sizeof(uint32_t) : WORD;
	return kp_image_at(table->image, table->index + 2 * field * index);
}

static uint64_t read_field(const struct kp_go_table *table, struct kp_cursor *in)
{
	return has_offsets(table) ? kp_cursor_u32(in) : kp_cursor_u64(in);
}

static bool read_header(struct kp_go_table *table)
{
	struct kp_cursor in = kp_image_at(table->image, table->address);
	uint32_t magic = kp_cursor_u32(&in);
	while (table->version < KP_GO_1_20 && magics[table->version] != magic)
		table->version++;
	if (magics[table->version] != magic || kp_cursor_u16(&in) != 0)
		return false;
	table->quantum = kp_cursor_u8(&in);
	if (kp_cursor_u8(&in) != WORD || !table->quantum || table->quantum > 4)
		return false;
	table->count = kp_cursor_u64(&in);

	if (table->version == KP_GO_1_2) {
		table->names = table->pc_tables = table->funcs = table->file_names = table->address;
		table->index = table->address + 2 * sizeof(uint64_t);
		/* The index ends with the end of the code, and the offset of the files. */
		struct kp_cursor end = index_entry(table, table->count);
		kp_cursor_take(&end, WORD);
		table->file_offsets = table->address + kp_cursor_u32(&end);
		return !in.failed;
	}
	kp_cursor_take(&in, has_offsets(table) ? 2 * WORD : WORD);
	table->names = table->address + kp_cursor_u64(&in);
	table->file_offsets = table->address + kp_cursor_u64(&in);
	table->file_names = table->address + kp_cursor_u64(&in);
	table->pc_tables = table->address + kp_cursor_u64(&in);
	table->index = table->funcs = table->address + kp_cursor_u64(&in);
	if (in.failed || !has_offsets(table))
		return !in.failed;
	table->text = kp_go_pointer_at(table, table->address + (uint64_t)HEADER_TEXT_WORD * WORD);
	if (kp_ranges_find(&table->image->code, table->text))
		return true;
	uint64_t module = kp_go_moduledata(table);
	table->text = module ? text_of_module(table, module) : 0;
	return module;
}

struct kp_go_values kp_go_values_start(const struct kp_go_table *table, uint32_t offset)
{
	struct kp_go_values values = { .value = -1, .quantum = table->quantum };
	if (offset)
		values.in = kp_image_at(table->image, table->pc_tables + offset);
	return values;
}

/* A table is pairs of a change in value, in zigzag form, and a code length. No change ends it. */
bool kp_go_values_next(struct kp_go_values *values)
{
	uint32_t change = (uint32_t)kp_cursor_varint(&values->in);
	if (!change && values->end)
		return false;
	values->value = (int32_t)((uint32_t)values->value + (change >> 1 ^ -(change & 1)));
	uint32_t length = (uint32_t)kp_cursor_varint(&values->in);
	values->end += (uint64_t)length * values->quantum;
	return !values->in.failed && (length || change);
}

bool kp_go_func_read(const struct kp_go_table *table, uint64_t index, struct kp_go_func *func)
{
	struct kp_cursor entry = index_entry(table, index);
	uint64_t start = read_field(table, &entry);
	uint64_t address = table->funcs + read_field(table, &entry);
	uint64_t next_start = read_field(table, &entry);
	struct kp_cursor in = kp_image_at(table->image, address);
	size_t available = in.left;
	/* In a false table, the index contradicts the _func. */
	if (index >= table->count || read_field(table, &in) != start || next_start < start)
		return false;

	struct kp_cursor name = kp_image_at(table->image, table->names + kp_cursor_u32(&in));
	kp_cursor_take(&in, 2 * sizeof(uint32_t));
	/* The index gives only starts. The table of stack depths covers a function exactly. */
	struct kp_go_values depths = kp_go_values_start(table, kp_cursor_u32(&in));
	while (depths.end < next_start - start && kp_go_values_next(&depths))
		continue;
	func->function = (struct kp_function){
		.start = table->text + start,
		.end = table->text + start + KP_MIN(depths.end, next_start - start),
		.name = kp_cursor_string(&name),
		.named_by = KP_NAME_GO,
		.bounded_by = KP_BOUNDS_SYMBOL,
	};
	func->pcfile = kp_cursor_u32(&in);
	func->pcln = kp_cursor_u32(&in);
	func->pcdata_count = kp_cursor_u32(&in);
	func->first_file = table->version >= KP_GO_1_16 ? kp_cursor_u32(&in) : 0;
	kp_cursor_take(&in, (table->version >= KP_GO_1_20 ? 2 : 1) * sizeof(uint32_t));
	func->pcdata = address + (available - in.left);
	return func->function.name && !in.failed && !entry.failed;
}

bool kp_go_func_find(const struct kp_go_table *table, uint64_t address, struct kp_go_func *func)
{
	uint64_t low = 0;
	for (uint64_t high = table->count; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		struct kp_cursor entry = index_entry(table, middle);
		if (table->text + read_field(table, &entry) <= address && !entry.failed)
			low = middle + 1;
		else
			high = middle;
	}
	return low && kp_go_func_read(table, low - 1, func) && address >= func->function.start &&
	       address < func->function.end;
}

static bool is_table(const struct kp_image *image, uint64_t address, struct kp_go_table *table)
{
	struct kp_go_func first;
	*table = (struct kp_go_table){ .image = image, .address = address };
	return read_header(table) && kp_go_func_read(table, 0, &first);
}

bool kp_go_table_find(const struct kp_elf *elf, const struct kp_image *image,
		      struct kp_go_table *table)
{
	if (image->machine == EM_NONE)
		return false;
	const struct kp_elf_section *section = kp_elf_section(elf, ".gopclntab");
	if (section)
		return is_table(image, section->address, table);
	if (elf->sections.count && !kp_elf_section(elf, ".go.buildinfo") &&
	    !kp_elf_section(elf, ".note.go.buildid"))
		return false;

	/* An external linker merges the table into other data. Search for the magic bytes that all
	 * versions share. */
	static const uint8_t magic[] = { 0xff, 0xff, 0xff, 0, 0 };
	KP_EACH(span, &image->spans) {
		const uint8_t *end = span->bytes + (span->range.end - span->range.start);
		for (const uint8_t *at = span->bytes + 1;
		     (at = memmem(at, (size_t)(end - at), magic, sizeof magic)); at++) {
			if (is_table(image, span->range.start + (uint64_t)(at - 1 - span->bytes),
				     table))
				return true;
		}
	}
	return false;
}

bool kp_gopclntab_collect(const struct kp_elf *elf, const struct kp_image *image,
			  struct kp_candidates *candidates)
{
	struct kp_go_table table;
	struct kp_go_func func;
	if (!kp_go_table_find(elf, image, &table))
		return true;
	for (uint64_t i = 0; kp_go_func_read(&table, i, &func); i++) {
		if (*func.function.name &&
		    !kp_candidates_add(candidates, func.function, KP_BINDING_EXPORTED))
			return false;
	}
	return true;
}
