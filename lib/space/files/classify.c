#include "space/files/classify.h"

#include <endian.h>

#include "base/clock.h"
#include "base/macros.h"
#include "space/files/embedded_elf.h"
#include "space/files/mapped_file.h"
#include "space/files/vdso.h"

#define DOS_MAGIC "MZ"
#define PE_SIGNATURE "PE\0\0"

enum {
	PAGE = 4096,
	HUGE_PAGE = 2 << 20, /* moved text is compared this much at a time */
	MAX_EMBEDDED_BYTES = 512 << 20,
	MAX_FAILURES = 8,
	PE_OFFSET_AT = 0x3c, /* e_lfanew in the DOS header */
};

/* The hit that has a part of a file examined. */
struct hit {
	const struct kp_mapping *mapping;
	struct kp_mapped_file *file;
	pid_t pid, tid;
	uint64_t address, offset;
};

enum outcome {
	CLASSIFIED,
	UNDECIDED,
	UNREADABLE, /* through this process */
	NO_MEMORY,
};

static const struct kp_extent *find_extent(const struct kp_mapped_file *file, uint64_t offset)
{
	const struct kp_extent *extent = kp_vec_floor(&file->contents.extents, start, offset);
	return extent && offset < extent->end ? extent : NULL;
}

/* Adds the parts of an extent that no other extent covers. */
static bool add_extent(struct kp_mapped_file *file, struct kp_extent extent)
{
	__auto_type extents = &file->contents.extents;
	while (extent.start < extent.end) {
		const struct kp_extent *known = find_extent(file, extent.start);
		if (known) {
			extent.start = known->end;
			continue;
		}
		if (!kp_vec_reserve(extents, 1))
			return false;
		size_t rank = kp_vec_rank(extents, start, extent.start);
		struct kp_extent *place = &extents->items[rank];
		uint64_t end =
			rank < extents->count ? KP_MIN(extent.end, place->start) : extent.end;
		memmove(place + 1, place, (extents->count++ - rank) * sizeof *place);
		*place = extent;
		place->end = extent.start = end;
		if (extent.source && extent.source != file) {
			kp_mapped_file_retain(extent.source);
			file->contents.has_text = true;
		}
	}
	return true;
}

static enum outcome settle(const struct hit *hit, struct kp_range offsets, bool is_generated)
{
	struct kp_extent extent = { offsets.start, offsets.end,
				    .source = is_generated ? NULL : hit->file };
	return add_extent(hit->file, extent) ? CLASSIFIED : NO_MEMORY;
}

static struct kp_range offsets_of(const struct hit *hit, struct kp_range addresses)
{
	uint64_t shift = hit->offset - hit->address;
	return (struct kp_range){ addresses.start + shift, addresses.end + shift };
}

/* The addresses of the hit's mapping that are in the same aligned block as the hit. */
static struct kp_range block_around(const struct hit *hit, uint64_t size)
{
	uint64_t start = hit->address - hit->address % size;
	return (struct kp_range){ KP_MAX(start, hit->mapping->start),
				  start + KP_MIN(size, hit->mapping->end - start) };
}

static struct kp_range whole_mapping(const struct hit *hit)
{
	return offsets_of(hit, (struct kp_range){ hit->mapping->start, hit->mapping->end });
}

static void open_member(struct kp_mapped_file *member, struct kp_open_file *outer,
			struct kp_range part)
{
	struct kp_mapped_files *files = member->owner;
	uint64_t size = part.end - part.start;
	if (size > MAX_EMBEDDED_BYTES - files->embedded_bytes)
		member->problem =
			"it is inside another file, and kprof copies only 512 MiB of those";
	else if (!kp_open_file_copy_part(outer, part, &member->open))
		member->problem = "it could not be copied out of the file that holds it";
	else
		files->embedded_bytes += size;
}

static enum outcome add_member(const struct hit *hit, int fd, struct kp_open_file *outer,
			       struct kp_range part)
{
	struct kp_mapped_file *file = hit->file;
	struct kp_mapped_files *files = file->owner;
	KP_AUTO(kp_elf_unload) struct kp_elf headers = { .fd = fd };
	kp_elf_load_embedded(&headers, part.start);
	struct kp_mapped_file *member =
		kp_mapped_file_create(files, kp_embedded_path(fd, file->path, part.start).text);
	if (!member)
		return NO_MEMORY;
	member->id = (struct kp_file_id){ .device = file->id.device, .inode = file->id.inode };
	member->mapped_at = file->mapped_at;
	open_member(member, outer, part);

	bool ok = kp_vec_push(&files->archives, file);
	if (ok)
		kp_mapped_file_retain(file);
	KP_EACH(segment, &headers.segments) {
		uint64_t start = part.start + segment->offset;
		if (ok && kp_segment_is_code(segment) && start >= part.start)
			ok = add_extent(file, (struct kp_extent){ start, start + segment->size,
								  member, part.start,
								  kp_segment_pages(segment) });
	}
	kp_mapped_file_release(member);
	return ok ? CLASSIFIED : NO_MEMORY;
}

static const struct kp_elf_section *section_at(const struct kp_elf *elf, uint64_t offset)
{
	KP_EACH(section, &elf->sections) {
		if (section->type != SHT_NOBITS && offset - section->offset < section->size)
			return section;
	}
	return NULL;
}

/* The offsets around the hit that hold the ELF file's own code, or only padding. Empty if another
 * file may be stored at the hit. */
static struct kp_range find_own_code(const struct hit *hit, const struct kp_elf *elf)
{
	/* A debug file stands in for the program of a recording, and has other offsets. */
	if (kp_elf_section_range(elf, ".text").end && !kp_elf_section(elf, ".text"))
		return whole_mapping(hit);
	const struct kp_elf_section *section = section_at(elf, hit->offset);
	if (section && section->flags & SHF_EXECINSTR)
		return (struct kp_range){ section->offset, section->offset + section->size };
	KP_EACH(segment, &elf->segments) {
		struct kp_range pages = kp_segment_pages(segment);
		if (!section && kp_segment_is_code(segment) && kp_range_has(pages, hit->offset))
			return elf->sections.count ? offsets_of(hit, block_around(hit, PAGE))
						   : pages;
	}
	return (struct kp_range){ 0 };
}

/* False for bytes that were appended to an ELF file. */
static bool is_described(const struct kp_elf *elf, uint64_t offset)
{
	KP_EACH(segment, &elf->segments) {
		if (kp_range_has(kp_segment_pages(segment), offset))
			return true;
	}
	return section_at(elf, offset) || (elf->damage && strcmp(elf->damage, KP_NO_SECTIONS) != 0);
}

/* kprof reads no symbols from a Windows or .NET library, but its name still says whose code ran. */
static bool is_pe_file(int fd)
{
	char magic[sizeof DOS_MAGIC - 1];
	char signature[sizeof PE_SIGNATURE - 1];
	uint32_t offset;
	return pread(fd, magic, sizeof magic, 0) == sizeof magic &&
	       memcmp(magic, DOS_MAGIC, sizeof magic) == 0 &&
	       pread(fd, &offset, sizeof offset, PE_OFFSET_AT) == sizeof offset &&
	       pread(fd, signature, sizeof signature, le32toh(offset)) == sizeof signature &&
	       memcmp(signature, PE_SIGNATURE, sizeof signature) == 0;
}

static enum outcome examine_bytes(const struct hit *hit, struct kp_elf *elf,
				  struct kp_open_file *open)
{
	struct kp_file_contents *contents = &hit->file->contents;
	struct kp_error ignored;
	bool is_elf = kp_elf_load(elf, &ignored) == 0;
	contents->is_generated = false;
	struct kp_range own = find_own_code(hit, elf);
	if (own.end)
		return settle(hit, own, false);

	const struct kp_elf_section *section = section_at(elf, hit->offset);
	struct kp_embedded_search search = { elf->fd, section ? section->offset : 0,
					     &contents->no_elf };
	struct kp_range part = kp_find_embedded_elf(search, hit->offset);
	/* If the file has been written since it was mapped, another member may have been there. */
	if (part.start)
		return open && kp_open_file_is_intact(open)
			       ? add_member(hit, elf->fd, open, part)
			       : settle(hit, whole_mapping(hit), false);
	if (is_elf)
		return settle(hit, offsets_of(hit, block_around(hit, PAGE)),
			      !is_described(elf, hit->offset));
	if (kp_mapped_file_has_build_id(hit->file) || is_pe_file(elf->fd))
		return settle(hit, whole_mapping(hit), false);
	contents->is_generated = true;
	return UNDECIDED;
}

static enum outcome examine_file(const struct hit *hit)
{
	struct kp_mapped_file *file = hit->file;
	struct kp_open_file *open = kp_mapped_file_open(hit->mapping, hit->tid);
	/* A runtime writes its code after it has mapped the file. */
	KP_AUTO_ELF struct kp_elf *elf =
		open ? kp_elf_retain(open->elf)
		: kp_mapped_file_has_build_id(file)
			? NULL
			: kp_elf_create(kp_mapped_files_open_growing(hit->mapping, hit->tid));
	if (!elf)
		return UNREADABLE;
	enum outcome outcome = examine_bytes(hit, elf, open);
	if (outcome == UNDECIDED && !file->contents.has_text)
		kp_elf_release(KP_TAKE(file->open.elf));
	else if (elf->references <= 2) /* no unwind table uses the headers */
		kp_elf_trim(elf);
	return outcome;
}

static enum outcome compare_with(const struct hit *hit, const struct kp_text_origin *origin,
				 const struct kp_mapping *mapping, struct kp_range window)
{
	struct kp_open_file *open = kp_mapped_file_open(mapping, hit->tid);
	struct kp_error ignored;
	if (!open || !kp_open_file_is_intact(open) || kp_elf_load(open->elf, &ignored))
		return UNDECIDED;
	KP_AUTO_VEC kp_moved_texts equal = { 0 };
	bool readable = kp_compare_text(origin, open->elf, hit->tid, window, &equal);
	KP_EACH(text, &equal) {
		struct kp_range offsets = offsets_of(hit, text->addresses);
		struct kp_extent extent = { offsets.start, offsets.end, mapping->file,
					    offsets.start - text->offset,
					    kp_segment_pages(&text->segment) };
		if (!add_extent(hit->file, extent))
			return NO_MEMORY;
	}
	return find_extent(hit->file, hit->offset) ? CLASSIFIED : readable ? UNDECIDED : UNREADABLE;
}

static enum outcome examine_memory(const struct hit *hit, struct kp_range window)
{
	struct kp_mapped_files *files = hit->file->owner;
	struct kp_text_origins origins;
	if (!kp_find_text_origins(&files->text_finder, hit->pid, hit->tid, hit->address,
				  &hit->file->id, &origins))
		return UNREADABLE;
	enum outcome outcome = UNDECIDED;
	for (size_t i = 0; i < origins.count && outcome == UNDECIDED; i++) {
		struct kp_mapping mapping;
		if (!kp_mapped_files_resolve_file(files, &origins.items[i].mapping, hit->tid,
						  kp_now(), &mapping))
			return NO_MEMORY;
		/* A source must not lead back to this file. */
		if (mapping.file != hit->file && !mapping.file->contents.has_text)
			outcome = compare_with(hit, &origins.items[i], &mapping, window);
		kp_mapped_file_release(mapping.file);
	}
	return outcome;
}

static enum outcome examine(const struct hit *hit)
{
	struct kp_mapped_file *file = hit->file;
	struct kp_file_contents *contents = &file->contents;
	if (strcmp(file->path, KP_VDSO) == 0)
		return settle(hit, whole_mapping(hit), false);
	enum outcome outcome = *file->path ? examine_file(hit) : UNDECIDED;
	if (outcome == CLASSIFIED || outcome == NO_MEMORY)
		return outcome;

	struct kp_range offsets = whole_mapping(hit);
	if (hit->mapping->may_be_moved_text && !file->id.build_id.size) {
		struct kp_range window = block_around(hit, HUGE_PAGE);
		enum outcome in_memory = examine_memory(hit, window);
		if (in_memory == CLASSIFIED || in_memory == NO_MEMORY)
			return in_memory;
		offsets = offsets_of(hit, window);
		outcome = in_memory == UNREADABLE ? UNREADABLE : outcome;
	}
	/* Another process that has the mapping may still be readable. */
	if (outcome == UNREADABLE && !file->owner->recorded && contents->failures < MAX_FAILURES) {
		contents->failures++;
		contents->failed_pid = hit->pid;
		return UNREADABLE;
	}
	return settle(hit, offsets, contents->is_generated);
}

bool kp_classify(const struct kp_mapping *mapping, pid_t pid, pid_t tid, uint64_t address,
		 struct kp_mapping *code)
{
	struct kp_mapped_file *file = mapping->file;
	*code = *mapping;
	if (!file)
		return true;
	uint64_t offset = address - mapping->start + mapping->offset;
	const struct kp_extent *extent = find_extent(file, offset);
	if (!extent && file->contents.failed_pid != pid) {
		if (examine(&(struct hit){ mapping, file, pid, tid, address, offset }) == NO_MEMORY)
			return false;
		extent = find_extent(file, offset);
	}
	code->file = extent ? extent->source : file->contents.is_generated ? NULL : file;
	if (extent && code->file && code->file != file) {
		code->offset = extent->pages.start;
		code->start = address - (offset - extent->shift - code->offset);
		code->end = code->start + (extent->pages.end - extent->pages.start);
	}
	return true;
}

static bool may_be_text(const struct kp_mapping *mapping)
{
	if (!mapping->file)
		return false;
	const struct kp_file_contents *contents = &mapping->file->contents;
	return !contents->is_generated || contents->has_text ||
	       (mapping->may_be_moved_text && !contents->extents.count);
}

bool kp_mapping_replaces(struct kp_mapping *mapping, const struct kp_mapping *old)
{
	return !may_be_text(old) || kp_mapping_expect_moved_text(old->file->owner, mapping);
}
