#include "code/elf/elf.h"

#include <endian.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"

enum {
	MAX_SEGMENTS = 1 << 12, /* Linux itself runs no program with over 1,170 */
	MAX_SECTIONS = 1 << 16,
	MAX_NOTE_AREAS = 64,
	MAX_NOTES_SIZE = 1 << 16,
	NAMES_PREFIX_SIZE = 4096,
	MAX_KEPT_HEADERS = 256, /* see kp_elf_trim() */
};

struct reader {
	struct kp_elf *elf;
	uint64_t start; /* of the ELF file in elf->fd */
	bool big_endian;
	uint64_t phoff, shoff, phnum, shnum, shstrndx;
	size_t note_areas; /* searched so far */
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

static bool is_in_file(const struct kp_elf *elf, uint64_t offset, uint64_t size)
{
	return offset <= elf->file_size && size <= elf->file_size - offset;
}

static ssize_t read_at(const struct reader *reader, void *to, size_t size, uint64_t offset)
{
	return pread(reader->elf->fd, to, size, (off_t)(reader->start + offset));
}

/* The caller frees the result. NULL unless all the bytes could be read. */
static uint8_t *read_bytes(const struct reader *reader, uint64_t offset, uint64_t size)
{
	KP_AUTO_FREE uint8_t *bytes =
		is_in_file(reader->elf, offset, size) ? malloc(size + 1) : NULL;
	return bytes && read_at(reader, bytes, size, offset) == (ssize_t)size ? KP_TAKE(bytes)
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

static bool is_64_bit(const struct reader *reader)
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
	if (id->size || size > MAX_NOTES_SIZE || reader->note_areas++ >= MAX_NOTE_AREAS)
		return;
	KP_AUTO_FREE uint8_t *notes = read_bytes(reader, offset, size);
	*id = kp_build_id_in_notes(kp_cursor_make(notes, size), alignment, reader->big_endian);
}

static bool read_header(struct reader *reader)
{
	struct kp_elf *elf = reader->elf;
	uint8_t bytes[sizeof(Elf64_Ehdr)];
	ssize_t got = read_at(reader, bytes, KP_MIN(sizeof bytes, elf->file_size), 0);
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
	kp_cursor_u32(&in); /* e_version */
	elf->entry = take_word(reader, &in);
	reader->phoff = take_word(reader, &in);
	reader->shoff = take_word(reader, &in);
	kp_cursor_u64(&in); /* e_flags, e_ehsize, e_phentsize */
	reader->phnum = take(reader, &in, sizeof(uint16_t));
	kp_cursor_u16(&in); /* e_shentsize */
	reader->shnum = take(reader, &in, sizeof(uint16_t));
	reader->shstrndx = take(reader, &in, sizeof(uint16_t));
	return !in.failed;
}

static struct kp_segment take_segment(const struct reader *reader, struct kp_cursor *in,
				      uint64_t *alignment)
{
	struct kp_segment segment = { .type = take_u32(reader, in) };
	if (is_64_bit(reader))
		segment.flags = take_u32(reader, in);
	segment.offset = take_word(reader, in);
	segment.address = take_word(reader, in);
	take_word(reader, in); /* p_paddr */
	segment.size = take_word(reader, in);
	segment.memory_size = take_word(reader, in);
	if (!is_64_bit(reader))
		segment.flags = take_u32(reader, in);
	*alignment = take_word(reader, in);
	return segment;
}

static bool read_segments(struct reader *reader)
{
	struct kp_elf *elf = reader->elf;
	uint64_t size =
		reader->phnum * (is_64_bit(reader) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
	bool plausible = reader->phoff && reader->phnum <= MAX_SEGMENTS;
	KP_AUTO_FREE uint8_t *table = plausible ? read_bytes(reader, reader->phoff, size) : NULL;
	if (reader->phnum > MAX_SEGMENTS)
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
		    !is_in_file(elf, segment.offset, segment.size))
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
	return is_64_bit(reader) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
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
	kp_cursor_u32(&in); /* sh_info */
	header.alignment = take_word(reader, &in);
	return header;
}

/* The caller frees the result. NULL if the table is missing or damaged. */
static uint8_t *load_section_headers(struct reader *reader)
{
	/* Section header 0 holds the values that overflow e_shnum and e_shstrndx. */
	KP_AUTO_FREE uint8_t *first =
		read_bytes(reader, reader->shoff, section_header_size(reader));
	if (first && !reader->shnum)
		reader->shnum = section_at(reader, first, 0).section.size;
	if (first && reader->shstrndx == SHN_XINDEX)
		reader->shstrndx = section_at(reader, first, 0).link;

	uint64_t size = reader->shnum * section_header_size(reader);
	if (!reader->shoff)
		note_damage(reader->elf, KP_NO_SECTIONS);
	else if (reader->shnum > MAX_SECTIONS)
		note_damage(reader->elf, "it claims more than 65,536 sections");
	else if (!is_in_file(reader->elf, reader->shoff, size))
		note_damage(reader->elf, "its section headers lie past its end");
	else if (reader->shstrndx < reader->shnum)
		return read_bytes(reader, reader->shoff, size);
	return NULL;
}

/* `prefix` is the start of the section name table, and usually the whole table. */
static bool read_name(const struct reader *reader, const struct kp_elf_section *names,
		      const uint8_t *prefix, struct section_header *header)
{
	char *name = header->section.name;
	size_t size =
		KP_MIN(sizeof header->section.name - 1, kp_sub_sat(names->size, header->name));
	if (size && header->name + size <= NAMES_PREFIX_SIZE)
		return memcpy(name, prefix + header->name, size);
	return size && read_at(reader, name, size, names->offset + header->name) > 0;
}

static bool read_sections(struct reader *reader)
{
	struct kp_elf *elf = reader->elf;
	KP_AUTO_FREE uint8_t *table = load_section_headers(reader);
	struct kp_elf_section names = { 0 };
	if (table)
		names = section_at(reader, table, reader->shstrndx).section;
	KP_AUTO_FREE uint8_t *prefix =
		names.type == SHT_STRTAB
			? read_bytes(reader, names.offset,
				     KP_MIN(names.size, (uint64_t)NAMES_PREFIX_SIZE))
			: NULL;

	for (uint64_t i = 1; prefix && i < reader->shnum; i++) {
		struct section_header header = section_at(reader, table, i);
		const struct kp_elf_section *section = &header.section;
		if (!read_name(reader, &names, prefix, &header) ||
		    section->address + section->size < section->address ||
		    (section->type != SHT_NOBITS &&
		     !is_in_file(elf, section->offset, section->size))) {
			/* After one bad section header, trust only the program headers. */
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

void kp_elf_unload(struct kp_elf *elf)
{
	free(elf->segments.items);
	free(elf->sections.items);
	*elf = (struct kp_elf){ .fd = elf->fd, .references = elf->references };
}

int kp_elf_load(struct kp_elf *elf, struct kp_error *err)
{
	struct stat status;
	if (fstat(elf->fd, &status))
		return kp_fail(err, errno, "it cannot be read");
	if (elf->loaded && elf->file_size == (uint64_t)status.st_size &&
	    elf->ctime == kp_nanoseconds(status.st_ctim))
		return 0;

	kp_elf_unload(elf);
	elf->file_size = (uint64_t)status.st_size;
	elf->ctime = kp_nanoseconds(status.st_ctim);
	struct reader reader = { .elf = elf };
	bool is_elf = read_header(&reader);
	elf->loaded = is_elf && read_segments(&reader) && read_sections(&reader);
	if (elf->loaded)
		return 0;
	kp_elf_unload(elf);
	return is_elf ? kp_no_memory(err) : kp_fail(err, 0, "it is not an ELF file");
}

uint64_t kp_elf_load_embedded(struct kp_elf *elf, uint64_t start)
{
	struct stat status;
	elf->file_size = fstat(elf->fd, &status) ? 0 : kp_sub_sat((uint64_t)status.st_size, start);
	struct reader reader = { .elf = elf, .start = start };
	if (!read_header(&reader) || (elf->type != ET_DYN && elf->type != ET_EXEC) ||
	    !read_segments(&reader) || !read_sections(&reader)) {
		kp_elf_unload(elf);
		return 0;
	}
	uint64_t size = elf->sections.count
				? reader.shoff + reader.shnum * section_header_size(&reader)
				: 0;
	KP_EACH(segment, &elf->segments)
		size = KP_MAX(size, segment->offset + segment->size);
	KP_EACH(section, &elf->sections) {
		if (section->type != SHT_NOBITS)
			size = KP_MAX(size, section->offset + section->size);
	}
	return KP_MIN(size, elf->file_size);
}

struct kp_range kp_segment_pages(const struct kp_segment *segment)
{
	uint64_t mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
	return (struct kp_range){ segment->offset & ~mask,
				  (segment->offset + segment->size + mask) & ~mask };
}

void kp_elf_trim(struct kp_elf *elf)
{
	if (elf && elf->segments.capacity + elf->sections.capacity > MAX_KEPT_HEADERS)
		kp_elf_unload(elf);
}

struct kp_elf *kp_elf_create(int fd)
{
	struct kp_elf *elf = fd < 0 ? NULL : malloc(sizeof *elf);
	if (elf)
		*elf = (struct kp_elf){ .fd = kp_take_fd(&fd), .references = 1 };
	kp_close(&fd);
	return elf;
}

struct kp_elf *kp_elf_from_fd(int fd)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_create(fd);
	struct kp_error ignored;
	return elf && kp_elf_load(elf, &ignored) == 0 ? KP_TAKE(elf) : NULL;
}

struct kp_elf *kp_elf_open(const char *path, struct kp_error *err)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_create(kp_open_regular(path));
	struct kp_error cause;
	if (!elf && errno == EINVAL)
		return kp_fail_null(err, 0, "cannot read %s: it is not a regular file", path);
	if (!elf)
		return kp_fail_null(err, errno, "cannot read %s", path);
	if (kp_elf_load(elf, &cause))
		return kp_fail_null(err, 0, "cannot read %s: %s", path, cause.text);
	return KP_TAKE(elf);
}

struct kp_elf *kp_elf_retain(struct kp_elf *elf)
{
	if (elf)
		elf->references++;
	return elf;
}

void kp_elf_release(struct kp_elf *elf)
{
	if (!elf || --elf->references)
		return;
	kp_elf_unload(elf);
	kp_close(&elf->fd);
	free(elf);
}

struct kp_elf *kp_elf_keep_if_spare(struct kp_elf *elf)
{
	/* Another reference to a shared file costs no descriptor. */
	if (elf && elf->references == 1 && (elf->fd = kp_keep_fd_if_spare(elf->fd)) < 0)
		kp_elf_release(KP_TAKE(elf));
	return elf;
}

struct kp_build_id kp_elf_build_id(int fd)
{
	struct stat status;
	KP_AUTO(kp_elf_unload) struct kp_elf elf = { .fd = fd };
	elf.file_size = fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
	struct reader reader = { .elf = &elf };
	if (read_header(&reader) && read_segments(&reader) && !elf.build_id.size)
		read_sections(&reader);
	return elf.build_id;
}

bool kp_elf_restore_code(const struct kp_elf *elf, uint64_t mapped_offset, uint64_t mapped_size,
			 struct kp_segment *code)
{
	size_t count = 0;
	KP_EACH(segment, &elf->segments) {
		if (kp_segment_is_code(segment) && count++ == 0)
			*code = *segment;
	}
	if (count != 1 || code->size >= code->memory_size || kp_elf_section(elf, ".text"))
		return false;
	code->size = 0;
	for (uint64_t page = 4 << 10; page <= 64 << 10 && !code->size; page *= 4) {
		uint64_t lead = code->address % page;
		if ((lead + code->memory_size + page - 1) / page * page == mapped_size) {
			code->offset = mapped_offset + lead;
			code->size = code->memory_size;
		}
	}
	return true;
}

bool kp_elf_address_at(const struct kp_elf *elf, uint64_t offset, uint64_t *address)
{
	/* Segments may overlap in the file. Prefer the executable segment, since code ran there. */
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
		if (kp_segment_is_code(segment) && address - segment->address < segment->size) {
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

/* .gnu_debuglink holds a file name, padding to four bytes, and the CRC-32 of the named file. */
struct kp_debug_link kp_elf_debug_link(const struct kp_elf *elf)
{
	struct kp_debug_link link = { 0 };
	const struct kp_elf_section *section = kp_elf_section(elf, ".gnu_debuglink");
	char bytes[sizeof link.name + 2 * sizeof link.crc];
	if (!section || section->size > sizeof bytes || section->size <= sizeof link.crc ||
	    pread(elf->fd, bytes, section->size, (off_t)section->offset) != (ssize_t)section->size)
		return link;
	size_t name_size = section->size - sizeof link.crc;
	memcpy(&link.crc, bytes + name_size, sizeof link.crc);
	if (!elf->native_order)
		link.crc = __builtin_bswap32(link.crc);
	if (!memchr(bytes, '/', name_size))
		snprintf(link.name, sizeof link.name, "%.*s", (int)name_size, bytes);
	return link;
}

const struct kp_segment *kp_elf_segment_at(const struct kp_elf *elf, uint64_t address)
{
	KP_EACH(segment, &elf->segments) {
		if (segment->type == PT_LOAD && address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

const struct kp_segment *kp_elf_segment(const struct kp_elf *elf, uint32_t type)
{
	KP_EACH(segment, &elf->segments) {
		if (segment->type == type)
			return segment;
	}
	return NULL;
}
