#include "code/unwind/fde_table.h"

#include <elf.h>

#include "base/macros.h"
#include "base/text.h"
#include "code/unwind/heuristics.h"

enum {
	LARGEST_SECTION = 128 << 20,
	INDEX_START_SIZE = 16,
	NEAR = 32,        /* bytes on each side of an address that any idiom fits in */
	FAR = 16 << 10,   /* how far back a prologue is looked for */
	ENTRY_SIZE = 128, /* of a dynamic linker's first code, which has no record */
};

enum {
	EH_FRAME,
	DEBUG_FRAME,
	SECTION_COUNT
};

struct entry {
	uint64_t start;
	uint32_t size, offset; /* of the code, and of the record in the table's bytes */
};

struct kp_fde_table {
	struct kp_elf elf;
	const struct kp_heuristics *idioms;
	KP_VEC(uint8_t) bytes; /* both sections, end to end */
	struct kp_frame_section sections[SECTION_COUNT];
	KP_VEC(struct entry) entries; /* by start */
	size_t indexing;              /* the section whose records are being entered */
};

KP_DEFINE_CLEANUP(struct kp_fde_table, kp_fde_table_destroy)

/* The rest of the segment from an address, as a section. */
static struct kp_elf_section rest_of_segment(const struct kp_elf *elf, uint64_t address)
{
	KP_EACH(segment, &elf->segments) {
		uint64_t skipped = address - segment->address;
		if (segment->type == PT_LOAD && address && skipped < segment->size)
			return (struct kp_elf_section){ .address = address,
							.offset = segment->offset + skipped,
							.size = segment->size - skipped };
	}
	return (struct kp_elf_section){ 0 };
}

static struct kp_elf_section locate(const struct kp_elf *elf, int fd, size_t which)
{
	const struct kp_elf_section *named =
		kp_elf_section(elf, which == EH_FRAME ? ".eh_frame" : ".debug_frame");
	if (named && !(named->flags & SHF_COMPRESSED))
		return *named;

	const struct kp_segment *index = kp_elf_segment(elf, PT_GNU_EH_FRAME);
	uint8_t start[INDEX_START_SIZE];
	ssize_t got = index && which == EH_FRAME
			      ? pread(fd, start, sizeof start, (off_t)index->offset)
			      : -1;
	return rest_of_segment(
		elf, got > 0 ? kp_eh_frame_address(elf, kp_cursor_make(start, (size_t)got),
						   index->address)
			     : 0);
}

static size_t start_of(const struct kp_fde_table *table, size_t which)
{
	return which == EH_FRAME ? 0 : table->sections[EH_FRAME].bytes.left;
}

static bool read_sections(struct kp_fde_table *table, int fd)
{
	for (size_t which = 0; which < SECTION_COUNT; which++) {
		struct kp_elf_section found = locate(&table->elf, fd, which);
		size_t size = KP_MIN(found.size, table->elf.file_size);
		size = KP_MIN(size, (size_t)LARGEST_SECTION);
		if (!kp_vec_reserve(&table->bytes, size + 1))
			return false;
		ssize_t got = pread(fd, table->bytes.items + table->bytes.count, size,
				    (off_t)found.offset);
		size = got > 0 ? (size_t)got : 0;
		table->sections[which] = (struct kp_frame_section){
			&table->elf, { .left = size }, found.address, which == EH_FRAME
		};
		table->bytes.count += size;
	}
	for (size_t which = 0; which < SECTION_COUNT; which++)
		table->sections[which].bytes.at = table->bytes.items + start_of(table, which);
	return true;
}

static bool enter(void *context, const struct kp_fde *record)
{
	struct kp_fde_table *table = context;
	uint64_t size = record->code.end - record->code.start;
	uint64_t offset = start_of(table, table->indexing) + record->offset;
	/* A linker leaves the records of code that it has dropped at address zero. */
	return !record->code.start || size > UINT32_MAX ||
	       kp_vec_push(&table->entries,
			   (struct entry){ record->code.start, (uint32_t)size, (uint32_t)offset });
}

static int by_start(const void *first, const void *second)
{
	const struct entry *a = first;
	const struct entry *b = second;
	return KP_COMPARE(a->start, b->start) ?: KP_COMPARE(b->offset, a->offset);
}

struct kp_fde_table *kp_fde_table_create(int fd)
{
	KP_AUTO(kp_fde_table_destroy_p) struct kp_fde_table *table = calloc(1, sizeof *table);
	struct kp_error ignored;
	if (!table || kp_elf_init(&table->elf, fd, &ignored))
		return NULL;
	table->idioms = kp_heuristics_of(table->elf.machine);
	if (!table->idioms || !table->elf.native_order || !read_sections(table, fd))
		return NULL;
	for (; table->indexing < SECTION_COUNT; table->indexing++) {
		if (!kp_each_fde(&table->sections[table->indexing], enter, table))
			return NULL;
	}
	kp_vec_sort_on(&table->entries, start, by_start);
	return KP_TAKE(table);
}

void kp_fde_table_destroy(struct kp_fde_table *table)
{
	if (!table)
		return;
	kp_elf_deinit(&table->elf);
	kp_vec_deinit(&table->bytes);
	kp_vec_deinit(&table->entries);
	free(table);
}

const struct kp_abi *kp_fde_table_abi(const struct kp_fde_table *table)
{
	return table->idioms->abi;
}

size_t kp_fde_table_size(const struct kp_fde_table *table)
{
	return table->bytes.count + table->entries.count * sizeof *table->entries.items +
	       table->elf.sections.count * sizeof *table->elf.sections.items +
	       table->elf.segments.count * sizeof *table->elf.segments.items;
}

struct kp_cursor kp_fde_table_bytes(const struct kp_fde_table *table)
{
	return kp_cursor_make(table->bytes.items, table->bytes.count);
}

static const struct entry *find_entry(const struct kp_fde_table *table, uint64_t address)
{
	const struct entry *entry = kp_vec_floor(&table->entries, start, address);
	return entry && address - entry->start < entry->size ? entry : NULL;
}

static bool follow_record(const struct kp_fde_table *table, const struct entry *entry,
			  uint64_t address, struct kp_cfi_rules *rules)
{
	size_t which = entry->offset < start_of(table, DEBUG_FRAME) ? EH_FRAME : DEBUG_FRAME;
	struct kp_fde record;
	return kp_fde_at(&table->sections[which], entry->offset - start_of(table, which),
			 &record) &&
	       kp_cfi_rules_at(&record, table->bytes.items, address, rules);
}

static const struct kp_elf_section *find_stubs(const struct kp_elf *elf, uint64_t address)
{
	KP_EACH(section, &elf->sections) {
		if (address - section->address < section->size &&
		    (kp_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0))
			return section;
	}
	return NULL;
}

static enum kp_call_kind classify_call(const struct kp_fde_table *table,
				       const struct kp_snippet *code, uint64_t *target)
{
	if (!table->idioms->call(code, target))
		return KP_CALL_NONE;
	if (!*target || find_stubs(&table->elf, *target))
		return KP_CALL_INDIRECT;
	if (find_entry(table, *target))
		return KP_CALL_HAS_FDE;
	/* The end of an indirect call can look like a direct one, to nowhere. */
	return rest_of_segment(&table->elf, *target).size ? KP_CALL_NO_FDE : KP_CALL_INDIRECT;
}

static struct kp_snippet read_excerpt(int fd, uint64_t offset, uint64_t address, size_t before,
				      uint8_t *buffer)
{
	before = KP_MIN(before, offset);
	ssize_t got = pread(fd, buffer, before + NEAR, (off_t)(offset - before));
	if (got < (ssize_t)before)
		return (struct kp_snippet){ address, buffer, 0, 0 };
	return (struct kp_snippet){ address, buffer + before, before, (size_t)got - before };
}

static void survey_bare_code(const struct kp_fde_table *table, int fd, uint64_t offset,
			     struct kp_frame_info *facts)
{
	const struct entry *below = kp_vec_floor(&table->entries, start, facts->address - 1);
	facts->bare_start = KP_MIN(below ? below->start + below->size : 0, facts->address);
	uint64_t length = facts->address - facts->bare_start;

	uint8_t buffer[FAR + NEAR];
	struct kp_snippet code =
		read_excerpt(fd, offset, facts->address, KP_MIN(length, (uint64_t)FAR), buffer);
	facts->prologue = table->idioms->prologue(&code);
	if (!facts->prologue && length > FAR && offset > FAR)
		facts->prologue = facts->address - FAR;
}

static bool is_first_code(const struct kp_fde_table *table, uint64_t address)
{
	const struct entry *below = kp_vec_floor(&table->entries, start, address);
	return table->elf.entry && address - table->elf.entry < ENTRY_SIZE && below &&
	       below->start < table->elf.entry;
}

static bool find_rules(const struct kp_fde_table *table, const struct kp_snippet *code,
		       bool returning, struct kp_cfi_rules *rules)
{
	const struct kp_heuristics *idioms = table->idioms;
	uint64_t inside = code->address - returning;
	const struct entry *entry = find_entry(table, inside);
	if (idioms->signal_return(code, rules))
		return true;
	if (entry)
		return follow_record(table, entry, inside, rules);

	const struct kp_elf_section *stubs = find_stubs(&table->elf, inside);
	if (stubs && !returning)
		return idioms->stub(code, inside - stubs->address, rules);
	if (is_first_code(table, inside)) {
		*rules = (struct kp_cfi_rules){ .return_register = idioms->abi->link };
		rules->of[idioms->abi->link].kind = KP_RULE_UNDEFINED;
		return true;
	}
	return !returning && idioms->frame_edge(code, rules);
}

void kp_fde_table_find(const struct kp_fde_table *table, int fd, uint64_t offset, bool returning,
		       struct kp_frame_info *facts, struct kp_cfi_rules *rules)
{
	*facts = (struct kp_frame_info){ 0 };
	if (!kp_elf_address_at(&table->elf, offset - returning, &facts->address))
		return;
	facts->address += returning;

	uint8_t buffer[2 * NEAR];
	struct kp_snippet code = read_excerpt(fd, offset, facts->address, NEAR, buffer);
	if (returning)
		facts->call = (uint8_t)classify_call(table, &code, &facts->target);
	facts->has_rules = find_rules(table, &code, returning, rules);
	if (!facts->has_rules)
		survey_bare_code(table, fd, offset, facts);
}
