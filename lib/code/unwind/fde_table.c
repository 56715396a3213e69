#include "code/unwind/fde_table.h"

#include "base/macros.h"
#include "base/text.h"
#include "code/unwind/heuristics.h"

enum {
	MAX_SECTION_SIZE = 128 << 20,
	HDR_PREFIX_SIZE = 16,
	SNIPPET_REACH = 32,        /* bytes on each side of an address; every heuristic fits */
	PROLOGUE_REACH = 16 << 10, /* how far back to search for a prologue */
	ENTRY_SIZE = 128,          /* the dynamic linker's entry code, which has no FDE */
};

enum {
	EH_FRAME,
	DEBUG_FRAME,
	SECTION_COUNT
};

struct entry {
	uint64_t start;
	uint32_t size, offset; /* the size of the code, and the FDE's offset in `bytes` */
};

struct kp_fde_table {
	struct kp_elf *elf;
	const struct kp_heuristics *heuristics;
	KP_VEC(uint8_t) bytes; /* both sections, concatenated */
	struct kp_frame_section sections[SECTION_COUNT];
	KP_VEC(struct entry) entries; /* by start */
	size_t indexing;              /* the section whose FDEs are being added */
};

KP_DEFINE_CLEANUP(struct kp_fde_table, kp_fde_table_destroy)

/* Describes the bytes from an address to the end of its segment, as if they were a section. */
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

static struct kp_elf_section find_section(const struct kp_elf *elf, size_t which)
{
	const struct kp_elf_section *named =
		kp_elf_section(elf, which == EH_FRAME ? ".eh_frame" : ".debug_frame");
	if (named && !(named->flags & SHF_COMPRESSED))
		return *named;

	const struct kp_segment *hdr = kp_elf_segment(elf, PT_GNU_EH_FRAME);
	uint8_t start[HDR_PREFIX_SIZE];
	ssize_t got = hdr && which == EH_FRAME
			      ? pread(elf->fd, start, sizeof start, (off_t)hdr->offset)
			      : -1;
	if (got <= 0)
		return (struct kp_elf_section){ 0 };
	struct kp_cursor in = kp_cursor_make(start, (size_t)got);
	return rest_of_segment(elf, kp_eh_frame_address(elf, in, hdr->address));
}

static size_t start_of(const struct kp_fde_table *table, size_t which)
{
	return which == EH_FRAME ? 0 : table->sections[EH_FRAME].bytes.left;
}

static bool read_sections(struct kp_fde_table *table)
{
	for (size_t which = 0; which < SECTION_COUNT; which++) {
		struct kp_elf_section found = find_section(table->elf, which);
		size_t size = KP_MIN(found.size, table->elf->file_size);
		size = KP_MIN(size, (size_t)MAX_SECTION_SIZE);
		if (!kp_vec_reserve(&table->bytes, size + 1))
			return false;
		ssize_t got = pread(table->elf->fd, table->bytes.items + table->bytes.count, size,
				    (off_t)found.offset);
		size = got > 0 ? (size_t)got : 0;
		table->sections[which] = (struct kp_frame_section){
			table->elf, { .left = size }, found.address, which == EH_FRAME
		};
		table->bytes.count += size;
	}
	for (size_t which = 0; which < SECTION_COUNT; which++)
		table->sections[which].bytes.at = table->bytes.items + start_of(table, which);
	return true;
}

static bool add_entry(void *context, const struct kp_fde *fde)
{
	struct kp_fde_table *table = context;
	uint64_t size = fde->code.end - fde->code.start;
	uint64_t offset = start_of(table, table->indexing) + fde->offset;
	/* A linker leaves the FDEs of discarded code at address zero. */
	return !fde->code.start || size > UINT32_MAX ||
	       kp_vec_push(&table->entries,
			   (struct entry){ fde->code.start, (uint32_t)size, (uint32_t)offset });
}

static int by_start(const void *first, const void *second)
{
	const struct entry *a = first;
	const struct entry *b = second;
	return KP_COMPARE(a->start, b->start) ?: KP_COMPARE(b->offset, a->offset);
}

struct kp_fde_table *kp_fde_table_create(struct kp_elf *elf)
{
	KP_AUTO(kp_fde_table_destroy_p) struct kp_fde_table *table = calloc(1, sizeof *table);
	struct kp_error ignored;
	if (!table || kp_elf_load(elf, &ignored))
		return NULL;
	table->elf = kp_elf_retain(elf);
	table->heuristics = kp_heuristics_of(elf->machine);
	if (!table->heuristics || !elf->native_order || !read_sections(table))
		return NULL;
	for (; table->indexing < SECTION_COUNT; table->indexing++) {
		if (!kp_each_fde(&table->sections[table->indexing], add_entry, table))
			return NULL;
	}
	kp_vec_sort_on(&table->entries, start, by_start);
	return KP_TAKE(table);
}

void kp_fde_table_destroy(struct kp_fde_table *table)
{
	if (!table)
		return;
	kp_elf_trim(table->elf);
	kp_elf_release(table->elf);
	kp_vec_deinit(&table->bytes);
	kp_vec_deinit(&table->entries);
	free(table);
}

const struct kp_abi *kp_fde_table_abi(const struct kp_fde_table *table)
{
	return table->heuristics->abi;
}

size_t kp_fde_table_size(const struct kp_fde_table *table)
{
	return table->bytes.count + table->entries.count * sizeof *table->entries.items +
	       table->elf->sections.count * sizeof *table->elf->sections.items +
	       table->elf->segments.count * sizeof *table->elf->segments.items;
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

static bool run_fde(const struct kp_fde_table *table, const struct entry *entry, uint64_t address,
		    struct kp_cfi_rules *rules)
{
	size_t which = entry->offset < start_of(table, DEBUG_FRAME) ? EH_FRAME : DEBUG_FRAME;
	struct kp_fde fde;
	return kp_fde_at(&table->sections[which], entry->offset - start_of(table, which), &fde) &&
	       kp_cfi_rules_at(&fde, table->bytes.items, address, rules);
}

static const struct kp_elf_section *find_plt(const struct kp_elf *elf, uint64_t address)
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
	if (!table->heuristics->call(code, target))
		return KP_CALL_NONE;
	if (!*target || find_plt(table->elf, *target))
		return KP_CALL_INDIRECT;
	if (find_entry(table, *target))
		return KP_CALL_HAS_FDE;
	/* The last bytes of an indirect call can decode as a direct call to an unmapped address. */
	return rest_of_segment(table->elf, *target).size ? KP_CALL_NO_FDE : KP_CALL_INDIRECT;
}

static struct kp_snippet read_snippet(int fd, uint64_t offset, uint64_t address, size_t before,
				      uint8_t *buffer)
{
	before = KP_MIN(before, offset);
	ssize_t got = pread(fd, buffer, before + SNIPPET_REACH, (off_t)(offset - before));
	if (got < (ssize_t)before)
		return (struct kp_snippet){ address, buffer, 0, 0 };
	return (struct kp_snippet){ address, buffer + before, before, (size_t)got - before };
}

static void find_prologue(const struct kp_fde_table *table, uint64_t offset,
			  struct kp_frame_info *info)
{
	const struct entry *below = kp_vec_floor(&table->entries, start, info->address - 1);
	info->no_fde_start = KP_MIN(below ? below->start + below->size : 0, info->address);
	uint64_t length = info->address - info->no_fde_start;

	uint8_t buffer[PROLOGUE_REACH + SNIPPET_REACH];
	struct kp_snippet code = read_snippet(table->elf->fd, offset, info->address,
					      KP_MIN(length, (uint64_t)PROLOGUE_REACH), buffer);
	info->prologue = table->heuristics->prologue(&code);
	if (!info->prologue && length > PROLOGUE_REACH && offset > PROLOGUE_REACH)
		info->prologue = info->address - PROLOGUE_REACH;
}

static bool is_entry_code(const struct kp_fde_table *table, uint64_t address)
{
	const struct entry *below = kp_vec_floor(&table->entries, start, address);
	return table->elf->entry && address - table->elf->entry < ENTRY_SIZE && below &&
	       below->start < table->elf->entry;
}

static bool find_rules(const struct kp_fde_table *table, const struct kp_snippet *code,
		       bool returning, struct kp_cfi_rules *rules)
{
	const struct kp_heuristics *heuristics = table->heuristics;
	uint64_t inside = code->address - returning;
	const struct entry *entry = find_entry(table, inside);
	if (heuristics->signal_return(code, rules))
		return true;
	if (entry)
		return run_fde(table, entry, inside, rules);

	const struct kp_elf_section *plt = find_plt(table->elf, inside);
	if (plt && !returning)
		return heuristics->stub(code, inside - plt->address, rules);
	if (is_entry_code(table, inside)) {
		*rules = (struct kp_cfi_rules){ .return_register = heuristics->abi->link };
		rules->of[heuristics->abi->link].kind = KP_RULE_UNDEFINED;
		return true;
	}
	return !returning && heuristics->frame_edge(code, rules);
}

void kp_fde_table_find(const struct kp_fde_table *table, uint64_t offset, bool returning,
		       struct kp_frame_info *info, struct kp_cfi_rules *rules)
{
	*info = (struct kp_frame_info){ 0 };
	if (!kp_elf_address_at(table->elf, offset - returning, &info->address))
		return;
	info->address += returning;

	uint8_t buffer[2 * SNIPPET_REACH];
	struct kp_snippet code =
		read_snippet(table->elf->fd, offset, info->address, SNIPPET_REACH, buffer);
	if (returning)
		info->call = (uint8_t)classify_call(table, &code, &info->target);
	info->has_rules = find_rules(table, &code, returning, rules);
	if (!info->has_rules)
		find_prologue(table, offset, info);
}
