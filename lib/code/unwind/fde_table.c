#include "code/unwind/fde_table.h"

#include "base/macros.h"

enum {
	HDR_PREFIX_SIZE = 16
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
	const struct kp_abi *abi;
	KP_VEC(uint8_t) bytes; /* both sections, concatenated */
	struct kp_frame_section sections[SECTION_COUNT];
	KP_VEC(struct entry) entries; /* by start */
	size_t indexing;              /* the section whose FDEs are being added */
};

KP_DEFINE_CLEANUP(struct kp_fde_table, kp_fde_table_destroy)

/* Describes the bytes from an address to the end of its segment, as if they were a section. */
static struct kp_elf_section rest_of_segment(const struct kp_elf *elf, uint64_t address)
{
	const struct kp_segment *segment = address ? kp_elf_segment_at(elf, address) : NULL;
	if (!segment)
		return (struct kp_elf_section){ 0 };
	uint64_t skipped = address - segment->address;
	return (struct kp_elf_section){ .address = address,
					.offset = segment->offset + skipped,
					.size = segment->size - skipped };
}

static struct kp_elf_section find_eh_frame(const struct kp_elf *elf)
{
	const struct kp_elf_section *named = kp_elf_section(elf, ".eh_frame");
	if (named)
		return *named;

	const struct kp_segment *hdr = kp_elf_segment(elf, PT_GNU_EH_FRAME);
	uint8_t start[HDR_PREFIX_SIZE];
	ssize_t got = hdr ? pread(elf->fd, start, sizeof start, (off_t)hdr->offset) : -1;
	if (got <= 0)
		return (struct kp_elf_section){ 0 };
	struct kp_cursor in = kp_cursor_make(start, (size_t)got);
	return rest_of_segment(elf, kp_eh_frame_address(elf, in, hdr->address));
}

static size_t start_of(const struct kp_fde_table *table, size_t which)
{
	return which == EH_FRAME ? 0 : table->sections[EH_FRAME].bytes.left;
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

/* Indexes a section whose `size` bytes have been written after the end of table->bytes. */
static bool add_section(struct kp_fde_table *table, size_t which, uint64_t address, size_t size)
{
	table->bytes.count += size;
	table->sections[which] = (struct kp_frame_section){
		table->elf, { .left = size }, address, which == EH_FRAME
	};
	table->indexing = which;
	for (size_t i = 0; i <= which; i++)
		table->sections[i].bytes.at = table->bytes.items + start_of(table, i);
	bool ok = kp_each_fde(&table->sections[which], add_entry, table);
	kp_vec_sort_on(&table->entries, start, by_start);
	return ok;
}

static bool add_eh_frame(struct kp_fde_table *table)
{
	struct kp_elf_section found = find_eh_frame(table->elf);
	size_t size = KP_MIN(found.size, table->elf->file_size);
	size = KP_MIN(size, (size_t)KP_MAX_FRAME_SECTION_SIZE);
	if (!kp_vec_reserve(&table->bytes, size + 1))
		return false;
	ssize_t got = pread(table->elf->fd, table->bytes.items, size, (off_t)found.offset);
	return add_section(table, EH_FRAME, found.address, got > 0 ? (size_t)got : 0);
}

bool kp_fde_table_add_debug_frame(struct kp_fde_table *table, struct kp_cursor contents)
{
	size_t size = KP_MIN(contents.left, (size_t)KP_MAX_FRAME_SECTION_SIZE);
	if (!kp_vec_reserve(&table->bytes, size))
		return false;
	memcpy(table->bytes.items + table->bytes.count, contents.at, size);
	return add_section(table, DEBUG_FRAME, 0, size);
}

struct kp_fde_table *kp_fde_table_create(struct kp_elf *elf)
{
	KP_AUTO(kp_fde_table_destroy_p) struct kp_fde_table *table = calloc(1, sizeof *table);
	struct kp_error ignored;
	if (!table || kp_elf_load(elf, &ignored))
		return NULL;
	table->elf = kp_elf_retain(elf);
	table->abi = kp_abi_of(elf->machine);
	return table->abi && elf->native_order && add_eh_frame(table) ? KP_TAKE(table) : NULL;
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

const struct kp_elf *kp_fde_table_elf(const struct kp_fde_table *table)
{
	return table->elf;
}

const struct kp_abi *kp_fde_table_abi(const struct kp_fde_table *table)
{
	return table->abi;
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

struct kp_range kp_fde_table_floor(const struct kp_fde_table *table, uint64_t address)
{
	const struct entry *entry = kp_vec_floor(&table->entries, start, address);
	return entry ? (struct kp_range){ entry->start, entry->start + entry->size }
		     : (struct kp_range){ 0 };
}

bool kp_fde_table_rules(const struct kp_fde_table *table, uint64_t address,
			struct kp_cfi_rules *rules)
{
	const struct entry *entry = kp_vec_floor(&table->entries, start, address);
	if (!entry || address - entry->start >= entry->size)
		return false;
	size_t which = entry->offset < start_of(table, DEBUG_FRAME) ? EH_FRAME : DEBUG_FRAME;
	struct kp_fde fde;
	return kp_fde_at(&table->sections[which], entry->offset - start_of(table, which), &fde) &&
	       kp_cfi_rules_at(&fde, table->bytes.items, address, rules);
}
