#include "code/elf/fingerprint.h"

#include <zlib.h>

#include "base/macros.h"

enum {
	BLOCK_SIZE = 16 << 10,
	CODE_BLOCKS = 16,

	/* Symbols that exceed a limit are left out of the fingerprint. */
	MAX_SYMBOLS = 1 << 22,
	MAX_NAME_BYTES = 256 << 20,
};

/* The last block that was read of a section. */
struct window {
	const struct kp_elf *elf;
	const struct kp_elf_section *section;
	uint64_t start, size;
	uint8_t bytes[BLOCK_SIZE];
};

struct function {
	uint64_t name; /* an offset in the string table */
	uint64_t address;
};

typedef KP_VEC(struct function) functions;

/* Unlike kp_hash_mix(), this may never change. The result is not 0. */
static uint32_t add_number(uint32_t sum, uint64_t number)
{
	uint64_t mixed = (number + sum * UINT64_C(0x100000001b3)) * UINT64_C(0xff51afd7ed558ccd);
	return (uint32_t)(((mixed ^ mixed >> 32) * UINT64_C(0xc4ceb9fe1a85ec53)) >> 32) ?: 1;
}

/* The section's bytes from `offset` on: fewer than `least` only at its end, or after an error. */
static struct kp_cursor bytes_at(struct window *window, uint64_t offset, size_t least)
{
	if (offset < window->start || offset + least > window->start + window->size) {
		size_t size =
			KP_MIN(kp_sub_sat(window->section->size, offset), sizeof window->bytes);
		ssize_t got = pread(window->elf->fd, window->bytes, size,
				    (off_t)(window->section->offset + offset));
		window->start = offset;
		window->size = got > 0 ? (uint64_t)got : 0;
	}
	uint64_t skipped = offset - window->start;
	return kp_cursor_make(window->bytes + skipped, window->size - skipped);
}

/* Reads evenly spaced blocks, so that a large file costs no more than a small file. */
static uint32_t sum_code(const struct kp_elf *elf, const struct kp_elf_section *code)
{
	struct window window = { elf, .section = code };
	uint64_t step = KP_MAX(code->size / CODE_BLOCKS + 1, (uint64_t)BLOCK_SIZE);
	uint32_t sum = 0;
	for (uint64_t offset = 0; offset < code->size; offset += step) {
		struct kp_cursor block = bytes_at(&window, offset, BLOCK_SIZE);
		if (!block.left)
			return 0;
		sum = add_number(sum, crc32(0, block.at, (uInt)block.left));
	}
	return sum;
}

static uint32_t sum_code_segment(const struct kp_elf *elf)
{
	KP_EACH(segment, &elf->segments) {
		if (kp_segment_is_code(segment))
			return sum_code(elf, &(struct kp_elf_section){ .offset = segment->offset,
								       .size = segment->size });
	}
	return 0;
}

/* False unless the symbol defines a function. */
static bool parse_symbol(const struct kp_elf *elf, struct kp_cursor in, struct function *function)
{
	bool big = kp_elf_is_big_endian(elf);
	function->name = kp_cursor_number(&in, sizeof(uint32_t), big);
	if (elf->word_size == sizeof(uint32_t)) {
		function->address = kp_cursor_number(&in, sizeof(uint32_t), big);
		kp_cursor_u32(&in); /* st_size */
	}
	uint8_t type = ELF64_ST_TYPE(kp_cursor_u8(&in));
	kp_cursor_u8(&in); /* st_other */
	bool is_defined = kp_cursor_u16(&in) != SHN_UNDEF;
	if (elf->word_size == sizeof(uint64_t))
		function->address = kp_cursor_number(&in, sizeof(uint64_t), big);
	return !in.failed && is_defined && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

static bool list_functions(const struct kp_elf *elf, const struct kp_elf_section *table,
			   functions *list)
{
	size_t size = elf->word_size == sizeof(uint64_t) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	if (table->size / size > MAX_SYMBOLS)
		return false;
	struct window window = { elf, .section = table };
	for (uint64_t offset = 0; offset + size <= table->size; offset += size) {
		struct kp_cursor in = bytes_at(&window, offset, size);
		struct function function = { 0 };
		if (in.left < size ||
		    (parse_symbol(elf, in, &function) && !kp_vec_push(list, function)))
			return false;
	}
	return true;
}

static int by_name(const void *a, const void *b)
{
	return KP_COMPARE(((const struct function *)a)->name, ((const struct function *)b)->name);
}

static int by_address(const void *a, const void *b)
{
	return KP_COMPARE(((const struct function *)a)->address,
			  ((const struct function *)b)->address);
}

/* The result does not depend on the order of the symbols, which tools change. */
static uint32_t sum_names(const struct kp_elf *elf, const struct kp_elf_section *strings,
			  functions *list)
{
	kp_vec_sort_on(list, name, by_name);
	struct window window = { elf, .section = strings };
	uint64_t budget = MAX_NAME_BYTES;
	uint64_t total = 0;
	KP_EACH(function, list) {
		uLong sum = 0;
		bool ended = false;
		for (uint64_t offset = function->name; !ended;) {
			struct kp_cursor in = bytes_at(&window, offset, 1);
			size_t length = strnlen((const char *)in.at, in.left);
			if (!in.left || length >= budget)
				return 0;
			sum = crc32(sum, in.at, (uInt)length);
			ended = length < in.left;
			offset += length;
			budget -= length;
		}
		total += add_number((uint32_t)sum, function->address);
	}
	return list->count ? add_number(0, total) : 0;
}

static uint32_t sum_starts(functions *list)
{
	kp_vec_sort_on(list, address, by_address);
	uint32_t sum = 0;
	KP_EACH(function, list) {
		if (function == list->items || function->address != function[-1].address)
			sum = add_number(sum, function->address);
	}
	return sum;
}

/* Leaves the table's functions in *list. */
static uint32_t sum_table(const struct kp_elf *elf, const char *table_name,
			  const char *strings_name, functions *list)
{
	const struct kp_elf_section *table = kp_elf_section(elf, table_name);
	const struct kp_elf_section *strings = kp_elf_section(elf, strings_name);
	list->count = 0;
	if (!table || !strings || (table->flags | strings->flags) & SHF_COMPRESSED ||
	    strings->size > MAX_NAME_BYTES || !list_functions(elf, table, list))
		return 0;
	return sum_names(elf, strings, list);
}

struct kp_fingerprint kp_fingerprint_of(const struct kp_elf *elf)
{
	struct kp_fingerprint result = { .link = kp_elf_debug_link(elf).crc };
	struct kp_range layout = kp_elf_section_range(elf, ".text");
	const struct kp_elf_section *text = kp_elf_section(elf, ".text");
	if (layout.end)
		result.layout = add_number(add_number(0, layout.start), layout.end);
	result.code = text ? sum_code(elf, text) : layout.end ? 0 : sum_code_segment(elf);

	KP_AUTO_VEC functions list = { 0 };
	result.exports = sum_table(elf, ".dynsym", ".dynstr", &list);
	result.names = sum_table(elf, ".symtab", ".strtab", &list);
	result.starts = result.names ? sum_starts(&list) : 0;
	return result;
}

static bool differ(uint32_t a, uint32_t b)
{
	return a && b && a != b;
}

bool kp_fingerprints_conflict(const struct kp_fingerprint *a, const struct kp_fingerprint *b)
{
	return differ(a->layout, b->layout) || differ(a->exports, b->exports) ||
	       (a->layout == b->layout && differ(a->code, b->code)) ||
	       (a->starts == b->starts && differ(a->names, b->names));
}

bool kp_fingerprints_link_to_different_files(const struct kp_fingerprint *a,
					     const struct kp_fingerprint *b)
{
	return differ(a->link, b->link);
}

static unsigned int agree(uint32_t a, uint32_t b)
{
	return a && a == b;
}

bool kp_fingerprints_have_same_names(const struct kp_fingerprint *a, const struct kp_fingerprint *b)
{
	return agree(a->names, b->names) || agree(a->link, b->link);
}

unsigned int kp_fingerprints_agreement(const struct kp_fingerprint *a,
				       const struct kp_fingerprint *b)
{
	return agree(a->layout, b->layout) + agree(a->code, b->code) +
	       agree(a->exports, b->exports) + agree(a->names, b->names) + agree(a->link, b->link);
}

void kp_fingerprint_complete(struct kp_fingerprint *fingerprint, const struct kp_fingerprint *other)
{
	if (!fingerprint->layout && other->layout) {
		fingerprint->layout = other->layout;
		fingerprint->code = 0;
	}
	if (!fingerprint->code && fingerprint->layout == other->layout)
		fingerprint->code = other->code;
	if (!fingerprint->names) {
		fingerprint->starts = other->starts;
		fingerprint->names = other->names;
	}
	fingerprint->exports = fingerprint->exports ?: other->exports;
	fingerprint->link = fingerprint->link ?: other->link;
}
