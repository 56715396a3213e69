#include "code/elf/image.h"

#include <sys/mman.h>

#include "base/macros.h"

enum {
	MIN_SIZE_TO_DROP = 8 << 20,
	DROP_STEP = 2 << 20,
};

/* Prefer sections to segments, since read-only data often shares a segment with code. */
static bool find_ranges(struct kp_image *image, const struct kp_elf *elf)
{
	bool ok = true;
	KP_EACH(section, &elf->sections) {
		struct kp_range range = { section->address, section->address + section->size };
		bool holds_data =
			(section->flags & SHF_ALLOC) &&
			(section->type == SHT_PROGBITS || section->type == SHT_INIT_ARRAY ||
			 section->type == SHT_FINI_ARRAY);
		if (section->flags & SHF_EXECINSTR)
			ok = ok && kp_vec_push(&image->code, range);
		else if (holds_data)
			ok = ok && kp_vec_push(&image->data, range);
	}
	bool by_segments = image->code.count == 0;
	KP_EACH(segment, &elf->segments) {
		struct kp_range range = { segment->address, segment->address + segment->size };
		if (by_segments && segment->type == PT_LOAD)
			ok = ok && kp_vec_push(segment->flags & PF_X ? &image->code : &image->data,
					       range);
	}
	kp_ranges_normalise(&image->code);
	kp_ranges_normalise(&image->data);
	return ok;
}

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_span *)a)->range.start,
			  ((const struct kp_span *)b)->range.start);
}

void kp_image_sort_spans(struct kp_image *image)
{
	kp_vec_sort(&image->spans, by_start);
}

/* A separate debug file has the section headers of the code, but not its contents. */
static bool has_code_bytes(const struct kp_elf *elf)
{
	KP_EACH(section, &elf->sections) {
		if ((section->flags & SHF_EXECINSTR) && section->type != SHT_NOBITS)
			return true;
	}
	return elf->sections.count == 0;
}

static bool find_spans(struct kp_image *image, const struct kp_elf *elf)
{
	KP_EACH(segment, &elf->segments) {
		uint64_t size = KP_MIN(segment->size, kp_sub_sat(elf->file_size, segment->offset));
		if (segment->type != PT_LOAD || !size)
			continue;
		struct kp_span span = { { segment->address, segment->address + size },
					(const uint8_t *)image->mapping + segment->offset };
		if (!kp_vec_push(&image->spans, span))
			return false;
	}
	kp_image_sort_spans(image);
	return true;
}

int kp_image_load(struct kp_image *image, const struct kp_elf *elf, struct kp_error *err)
{
	void *mapping = mmap(NULL, elf->file_size, PROT_READ, MAP_PRIVATE, elf->fd, 0);
	if (mapping == MAP_FAILED)
		return kp_fail(err, errno, "it cannot be read");
	image->mapping = mapping;
	image->mapping_size = elf->file_size;
	if (!find_ranges(image, elf))
		return kp_no_memory(err);
	if (!has_code_bytes(elf))
		return 0;
	if (!find_spans(image, elf))
		return kp_no_memory(err);
	if (elf->word_size != sizeof(uint64_t) || !elf->native_order)
		return 0;

	image->machine = elf->machine;
	image->non_pie = image->implicit_pointers = elf->type == ET_EXEC;
	return !elf->entry || kp_vec_push(&image->entry_points, elf->entry) ? 0 : kp_no_memory(err);
}

void kp_image_deinit(struct kp_image *image)
{
	if (image->mapping)
		munmap(image->mapping, image->mapping_size);
	kp_vec_deinit(&image->code);
	kp_vec_deinit(&image->data);
	kp_vec_deinit(&image->spans);
	kp_vec_deinit(&image->relocations);
	kp_vec_deinit(&image->got);
	kp_vec_deinit(&image->entry_points);
	*image = (struct kp_image){ 0 };
}

void kp_image_drop_range(const struct kp_image *image, struct kp_cursor bytes)
{
	size_t offset = (uintptr_t)bytes.at - (uintptr_t)image->mapping;
	size_t in_page = offset % (size_t)getpagesize();
	if (image->mapping_size >= MIN_SIZE_TO_DROP && offset < image->mapping_size)
		madvise((uint8_t *)image->mapping + offset - in_page, bytes.left + in_page,
			MADV_DONTNEED);
}

void kp_image_drop_pages(const struct kp_image *image)
{
	kp_image_drop_range(image, kp_cursor_make(image->mapping, image->mapping_size));
}

struct kp_cursor kp_image_at(const struct kp_image *image, uint64_t address)
{
	const struct kp_span *span = kp_vec_floor(&image->spans, range.start, address);
	if (!span || address >= span->range.end)
		return kp_cursor_make(NULL, 0);
	return kp_cursor_make(span->bytes + (address - span->range.start),
			      span->range.end - address);
}

struct kp_cursor kp_image_bytes(const struct kp_image *image, struct kp_range range)
{
	struct kp_cursor bytes = kp_image_at(image, range.start);
	bytes.left = KP_MIN(bytes.left, kp_sub_sat(range.end, range.start));
	return bytes;
}

struct kp_cursor kp_image_section(const struct kp_image *image,
				  const struct kp_elf_section *section)
{
	if (!section)
		return kp_cursor_make(NULL, 0);
	return kp_cursor_make((const uint8_t *)image->mapping + section->offset, section->size);
}

const struct kp_got_entry *kp_image_got_entry(const struct kp_image *image, uint64_t address)
{
	const struct kp_got_entry *entry = kp_vec_floor(&image->got, address, address);
	return entry && entry->address == address ? entry : NULL;
}

/* Call this after reading each item of a table. It drops the pages that are done, in large steps.
 */
static inline void drop_behind(const struct kp_image *image, struct kp_cursor table,
			       struct kp_cursor rest, size_t item_size)
{
	size_t done = table.left - rest.left;
	if (done % DROP_STEP < item_size)
		kp_image_drop_range(image, kp_cursor_make(rest.at - DROP_STEP, DROP_STEP));
}

bool kp_image_each_pointer(const struct kp_image *image,
			   bool (*visit)(void *context, uint64_t address, uint64_t value),
			   void *context)
{
	KP_EACH(table, &image->relocations) {
		struct kp_cursor in = *table;
		for (Elf64_Rela entry; kp_cursor_read(&in, &entry, sizeof entry);) {
			if (ELF64_R_SYM(entry.r_info) == STN_UNDEF &&
			    !visit(context, entry.r_offset, (uint64_t)entry.r_addend))
				return false;
			drop_behind(image, *table, in, sizeof entry);
		}
	}
	for (size_t i = 0; image->implicit_pointers && i < image->data.count; i++) {
		struct kp_range range = image->data.items[i];
		range.start += -range.start % sizeof(uint64_t);
		const struct kp_cursor all = kp_image_bytes(image, range);
		struct kp_cursor in = all;
		for (uint64_t address = range.start; in.left >= sizeof address;
		     address += sizeof address) {
			if (!visit(context, address, kp_cursor_u64(&in)))
				return false;
			drop_behind(image, all, in, sizeof address);
		}
	}
	return true;
}
