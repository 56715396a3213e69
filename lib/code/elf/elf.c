#include "code/elf/elf.h"

#include <elf.h>
#include <endian.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/macros.h"

enum {
	MOST_SEGMENTS = 1 << 12, /* Linux itself runs no program with over 1,170 */
	MOST_SECTIONS = 1 << 16,
	MOST_NOTE_AREAS = 64,
	LARGEST_NOTES = 1 << 16,
	NAMES_READ_AT_ONCE = 4096,
};

struct reader {
	struct kp_elf *elf;
	int fd;
	bool big_endian;
	uint64_t segments_at, sections_at;
	uint64_t segment_count, section_count, names_index;
	size_t note_areas; /* that have been searched */
};

struct section_header {
	struct kp_elf_section section;
	uint64_t name, link, alignment;
};

static void note_damage(struct kp_elf *elf, const char *damage)
{
	if (!elf->damage)
		elf->damage = damage;
}

static bool lies_in_file(const struct kp_elf *elf, uint64_t offset, uint64_t size)
{
	return offset <= elf->file_size && size <= elf->file_size - offset;
}

/* Returns the bytes for the caller to free, or NULL if they cannot all be had. */
static uint8_t *load(const struct reader *reader, uint64_t offset, uint64_t size)
{
	KP_AUTO_FREE uint8_t *bytes =
		lies_in_file(reader->elf, offset, size) ? malloc(size + 1) : NULL;
	return bytes && pread(reader->fd, bytes, size, (off_t)offset) == (ssize_t)size
		       ? KP_TAKE(bytes)
		       : NULL;
}

static uint64_t take(const struct reader *reader, struct kp_cursor *in, size_t size)
{
	return kp_cursor_number(in, size, reader->big_endian);
}

static uint32_t take_u32(const struct reader *reader, struct kp_cursor *in)
{
	return (uint32_t)take(reader, in, sizeof(uint32_t));
}

static uint64_t take_word(const struct reader *reader, struct kp_cursor *in)
{
	return take(reader, in, reader->elf->word_size);
}

static bool is_wide(const struct reader *reader)
{
	return reader->elf->word_size == sizeof(uint64_t);
}

struct kp_build_id kp_build_id_in_notes(struct kp_cursor notes, uint64_t alignment, bool big_endian)
{
	struct kp_build_id id = { 0 };
	alignment = alignment == 8 ? 8 : 4;
	for (struct kp_cursor in = notes; in.left && !id.size;) {
		uint64_t name_size = kp_cursor_number(&in, sizeof(uint32_t), big_endian);
		uint64_t content_size = kp_cursor_number(&in, sizeof(uint32_t), big_endian);
		uint64_t type = kp_cursor_number(&in, sizeof(uint32_t), big_endian);
		const uint8_t *name = kp_cursor_take(&in, name_size);
		kp_cursor_take(&in, (in.left - notes.left) % alignment);
		const uint8_t *content = kp_cursor_take(&in, content_size);
		kp_cursor_take(&in, (in.left - notes.left) % alignment);
		if (name && content && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof ELF_NOTE_GNU && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			id = kp_build_id_make(content, content_size);
	}
	return id;
}

static void find_build_id(struct reader *reader, uint64_t offset, uint64_t size, uint64_t alignment)
{
	struct kp_build_id *id = &reader->elf->build_id;
	if (id->size || size > LARGEST_NOTES || reader->note_areas++ >= MOST_NOTE_AREAS)
		return;
	KP_AUTO_FREE uint8_t *notes = load(reader, offset, size);
	*id = kp_build_id_in_notes(kp_cursor_make(notes, size), alignment, reader->big_endian);
}

static bool read_header(struct reader *reader)
{
	struct kp_elf *elf = reader->elf;
	uint8_t bytes[sizeof(Elf64_Ehdr)];
	ssize_t got = pread(reader->fd, bytes, KP_MIN(sizeof bytes, elf->file_size), 0);
	struct kp_cursor in = kp_cursor_make(bytes, got > 0 ? (size_t)got : 0);
	if (!kp_cursor_take(&in, EI_NIDENT) || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
	    (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64) ||
	    (bytes[EI_DATA] != ELFDATA2LSB && bytes[EI_DATA] != ELFDATA2MSB))
		return false;
	reader->big_endian = bytes[EI_DATA] == ELFDATA2MSB;
	elf->native_order = reader->big_endian == (BYTE_ORDER == BIG_ENDIAN);
	elf->word_size = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	elf->type = (uint16_t)take(reader, &in, sizeof elf->type);
	elf->machine = (uint16_t)take(reader, &in, sizeof elf->machine);
	kp_cursor_u32(&in); /* the version */
	elf->entry = take_word(reader, &in);
	reader->segments_at = take_word(reader, &in);
	reader->sections_at = take_word(reader, &in);
	kp_cursor_u64(&in); /* flags, and two sizes that the class decides */
	reader->segment_count = take(reader, &in, sizeof(uint16_t));
	kp_cursor_u16(&in); /* and a third */
	reader->section_count = take(reader, &in, sizeof(uint16_t));
	reader->names_index = take(reader, &in, sizeof(uint16_t));
	return !in.failed;
}

static struct kp_segment take_segment(const struct reader *reader, struct kp_cursor *in,
				      uint64_t *alignment)
{
	struct kp_segment segment = { .type = take_u32(reader, in) };
	if (is_wide(reader))
		segment.flags = take_u32(reader, in);
	segment.offset = take_word(reader, in);
	segment.address = take_word(reader, in);
	take_word(reader, in); /* its physical address */
	segment.size = take_word(reader, in);
	segment.memory_size = take_word(reader, in);
	if (!is_wide(reader))
		segment.flags = take_u32(reader, in);
	*alignment = take_word(reader, in);
	return segment;
}

static bool read_segments(struct reader *reader)
{
	struct kp_elf *elf = reader->elf;
	uint64_t size =
		reader->segment_count * (is_wide(reader) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
	bool plausible = reader->segments_at && reader->segment_count <= MOST_SEGMENTS;
	KP_AUTO_FREE uint8_t *table = plausible ? load(reader, reader->segments_at, size) : NULL;
	if (reader->segment_count > MOST_SEGMENTS)
		note_damage(elf, "it claims more than 4,096 program headers");
	else if (size && !table)
		note_damage(elf, "its program headers cannot be read");
	for (struct kp_cursor in = kp_cursor_make(table, size); table && in.left;) {
		uint64_t alignment;
		struct kp_segment segment = take_segment(reader, &in, &alignment);
		if (segment.address + segment.size < segment.address) {
			note_damage(elf, "a program header is invalid");
			continue;
		}
		if (segment.type == PT_LOAD && segment.size &&
		    !lies_in_file(elf, segment.offset, segment.size))
			note_damage(elf, "it is cut short");
		if (segment.type == PT_NOTE)
			find_build_id(reader, segment.offset, segment.size, alignment);
		if (!kp_vec_push(&elf->segments, segment))
			return false;
	}
	return true;
}

static size_t section_header_size(const struct reader *reader)
{
	return is_wide(reader) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static struct section_header section_at(const struct reader *reader, const uint8_t *table,
					uint64_t index)
{
	size_t size = section_header_size(reader);
	struct kp_cursor in = kp_cursor_make(table + index * size, size);
	struct section_header header = { .name = take_u32(reader, &in) };
	header.section.type = take_u32(reader, &in);
	header.section.flags = take_word(reader, &in);
	header.section.address = take_word(reader, &in);
	header.section.offset = take_word(reader, &in);
	header.section.size = take_word(reader, &in);
	header.link = take_u32(reader, &in);
	kp_cursor_u32(&in); /* a number whose meaning depends on the type */
	header.alignment = take_word(reader, &in);
	return header;
}

/* Returns the table for the caller to free; or NULL, having noted why. */
static uint8_t *load_section_headers(struct reader *reader)
{
	/* Numbers too large for the file's header are in the first of these. */
	KP_AUTO_FREE uint8_t *first =
		load(reader, reader->sections_at, section_header_size(reader));
	if (first && !reader->section_count)
		reader->section_count = section_at(reader, first, 0).section.size;
	if (first && reader->names_index == SHN_XINDEX)
		reader->names_index = section_at(reader, first, 0).link;

	uint64_t size = reader->section_count * section_header_size(reader);
	if (!reader->sections_at)
		note_damage(reader->elf, KP_NO_SECTIONS);
	else if (reader->section_count > MOST_SECTIONS)
		note_damage(reader->elf, "it claims more than 65,536 sections");
	else if (!lies_in_file(reader->elf, reader->sections_at, size))
		note_damage(reader->elf, "its section headers lie past its end");
	else if (reader->names_index < reader->section_count)
		return load(reader, reader->sections_at, size);
	return NULL;
}

/* `early` is the start of the table of names, which is most often all of it. */
static bool read_name(const struct reader *reader, const struct kp_elf_section *names,
		      const uint8_t *early, struct section_header *header)
{
	char *name = header->section.name;
	size_t size =
		KP_MIN(sizeof header->section.name - 1, kp_sub_sat(names->size, header->name));
	if (size && header->name + size <= NAMES_READ_AT_ONCE)
		return memcpy(name, early + header->name, size);
	return size && pread(reader->fd, name, size, (off_t)(names->offset + header->name)) > 0;
}

static bool read_sections(struct reader *reader)
{
	struct kp_elf *elf = reader->elf;
	KP_AUTO_FREE uint8_t *table = load_section_headers(reader);
	struct kp_elf_section names = { 0 };
	if (table)
		names = section_at(reader, table, reader->names_index).section;
	KP_AUTO_FREE uint8_t *early =
		names.type == SHT_STRTAB ? load(reader, names.offset,
						KP_MIN(names.size, (uint64_t)NAMES_READ_AT_ONCE))
					 : NULL;

	for (uint64_t i = 1; early && i < reader->section_count; i++) {
		struct section_header header = section_at(reader, table, i);
		const struct kp_elf_section *section = &header.section;
		if (!read_name(reader, &names, early, &header) ||
		    section->address + section->size < section->address ||
		    (section->type != SHT_NOBITS &&
		     !lies_in_file(elf, section->offset, section->size))) {
			/* One bad header discredits the rest, and the segments say enough. */
			elf->sections.count = 0;
			break;
		}
		if (section->type == SHT_NOTE)
			find_build_id(reader, section->offset, section->size, header.alignment);
		if (!kp_vec_push(&elf->sections, *section))
			return false;
	}
	if (!elf->sections.count)
		note_damage(elf, "its section headers are damaged");
	return true;
}

int kp_elf_init(struct kp_elf *elf, int fd, struct kp_error *err)
{
	*elf = (struct kp_elf){ 0 };
	struct stat status;
	if (fstat(fd, &status))
		return kp_fail(err, errno, "it cannot be read");

	struct reader reader = { .elf = elf, .fd = fd };
	elf->file_size = (uint64_t)status.st_size;
	bool is_elf = read_header(&reader);
	if (is_elf && read_segments(&reader) && read_sections(&reader))
		return 0;
	kp_elf_deinit(elf);
	return is_elf ? kp_no_memory(err) : kp_fail(err, 0, "it is not an ELF file");
}

void kp_elf_deinit(struct kp_elf *elf)
{
	kp_vec_deinit(&elf->segments);
	kp_vec_deinit(&elf->sections);
	*elf = (struct kp_elf){ 0 };
}

int kp_elf_open(const char *path, struct kp_elf *elf, struct kp_error *err)
{
	KP_AUTO_CLOSE int fd = kp_open_regular(path);
	struct kp_error cause;
	if (fd < 0 && errno == EINVAL)
		return kp_fail(err, 0, "cannot read %s: it is not a regular file", path);
	if (fd < 0)
		return kp_fail(err, errno, "cannot read %s", path);
	if (kp_elf_init(elf, fd, &cause))
		return kp_fail(err, 0, "cannot read %s: %s", path, cause.text);
	return kp_take_fd(&fd);
}

struct kp_build_id kp_elf_build_id(int fd)
{
	KP_AUTO(kp_elf_deinit) struct kp_elf elf;
	struct kp_error ignored;
	kp_elf_init(&elf, fd, &ignored);
	return elf.build_id;
}

void kp_elf_restore_code(struct kp_elf *elf, uint64_t mapped_offset, uint64_t mapped_size)
{
	struct kp_segment *code = NULL;
	size_t count = 0;
	KP_EACH(segment, &elf->segments) {
		if (segment->type == PT_LOAD && segment->flags & PF_X && count++ == 0)
			code = segment;
	}
	if (count != 1 || code->size >= code->memory_size || kp_elf_section(elf, ".text"))
		return;
	/* What it says of the offsets of its other segments is of no use either. */
	KP_EACH(segment, &elf->segments)
		segment->size = segment->type == PT_LOAD ? 0 : segment->size;
	for (uint64_t page = 4 << 10; page <= 64 << 10 && !code->size; page *= 4) {
		uint64_t lead = code->address % page;
		if ((lead + code->memory_size + page - 1) / page * page == mapped_size) {
			code->offset = mapped_offset + lead;
			code->size = code->memory_size;
		}
	}
}

bool kp_elf_address_at(const struct kp_elf *elf, uint64_t offset, uint64_t *address)
{
	/* Two segments may share bytes of the file; it is the executable one that was running. */
	const struct kp_segment *best = NULL;
	KP_EACH(segment, &elf->segments) {
		if (segment->type == PT_LOAD && offset - segment->offset < segment->size &&
		    (!best || !(best->flags & PF_X)))
			best = segment;
	}
	if (best)
		*address = best->address + (offset - best->offset);
	return best;
}

bool kp_elf_offset_of(const struct kp_elf *elf, uint64_t address, uint64_t *offset)
{
	KP_EACH(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
		    address - segment->address < segment->size) {
			*offset = segment->offset + (address - segment->address);
			return true;
		}
	}
	return false;
}

const struct kp_elf_section *kp_elf_section(const struct kp_elf *elf, const char *name)
{
	KP_EACH(section, &elf->sections) {
		if (section->type != SHT_NOBITS && strcmp(section->name, name) == 0)
			return section;
	}
	return NULL;
}

struct kp_range kp_elf_section_range(const struct kp_elf *elf, const char *name)
{
	KP_EACH(section, &elf->sections) {
		if (strcmp(section->name, name) == 0)
			return (struct kp_range){ section->address,
						  section->address + section->size };
	}
	return (struct kp_range){ 0 };
}

const struct kp_segment *kp_elf_segment(const struct kp_elf *elf, uint32_t type)
{
	KP_EACH(segment, &elf->segments) {
		if (segment->type == type)
			return segment;
	}
	return NULL;
}
