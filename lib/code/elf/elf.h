/* elf.h - an open ELF file: its descriptor, with its program and section headers.
 *
 * kp_elf_load() parses the headers when they are first needed. Later users share the result, and
 * the worker, which is a fork, inherits it.
 *
 * This parser runs with kprof's privileges. It uses pread(), so a file that shrinks gives an error
 * and not SIGBUS. A damaged file yields the headers that can still be read. libelf is not used here
 * because it trusts the counts and sizes in a file: a sparse file that takes no disk space can make
 * libelf allocate all memory.
 */
#ifndef KP_CODE_ELF_ELF_H
#define KP_CODE_ELF_ELF_H

#include <elf.h>
#include <endian.h>
#include <limits.h>

#include "base/buildid.h"
#include "base/containers/range.h"
#include "base/cursor.h"
#include "base/error.h"

struct kp_segment {
	uint32_t type, flags; /* PT_*, PF_* */
	uint64_t address, offset;
	uint64_t size; /* p_filesz; a truncated file holds less */
	uint64_t memory_size;
};

static inline bool kp_segment_is_code(const struct kp_segment *segment)
{
	return segment->type == PT_LOAD && segment->flags & PF_X;
}

/* The offsets that a loader on this machine maps for a segment. */
struct kp_range kp_segment_pages(const struct kp_segment *segment);

struct kp_elf_section {
	char name[32];
	uint32_t type;  /* SHT_* */
	uint64_t flags; /* SHF_* */
	uint64_t address, offset, size;
};

#define KP_NO_SECTIONS "it has no section headers"

struct kp_elf {
	int fd;
	size_t references;

	/* kp_elf_load() sets the rest. */
	bool loaded;
	uint64_t file_size, ctime; /* at the time of parsing */
	uint16_t type, machine;    /* ET_*, EM_* */
	uint8_t word_size;         /* 4 or 8 */
	bool native_order;         /* the file has this machine's byte order */
	uint64_t entry;
	struct kp_build_id build_id;
	KP_VEC(struct kp_segment) segments;
	KP_VEC(struct kp_elf_section) sections;
	const char *damage; /* what is wrong with the file, or NULL */
};

static inline bool kp_elf_is_big_endian(const struct kp_elf *elf)
{
	return elf->native_order == (BYTE_ORDER == BIG_ENDIAN);
}

/* Takes ownership of `fd`, and reads nothing yet. NULL if `fd` is -1 or memory ran out. */
struct kp_elf *kp_elf_create(int fd);

/* kp_elf_create() and then kp_elf_load(). Also NULL if the file is not ELF. */
struct kp_elf *kp_elf_from_fd(int fd);

/* Opens and loads a file that the user named. */
struct kp_elf *kp_elf_open(const char *path, struct kp_error *err);

/* Both accept NULL. The last release closes the descriptor. */
struct kp_elf *kp_elf_retain(struct kp_elf *elf);
void kp_elf_release(struct kp_elf *elf);
KP_DEFINE_CLEANUP(struct kp_elf, kp_elf_release)
#define KP_AUTO_ELF KP_AUTO(kp_elf_release_p)

/* kp_keep_fd_if_spare() for an ELF file: returns `elf`, or releases it and returns NULL. */
struct kp_elf *kp_elf_keep_if_spare(struct kp_elf *elf);

/* Parses the headers, unless they are loaded and the file has not changed since. */
int kp_elf_load(struct kp_elf *elf, struct kp_error *err);

/* Parses the headers of a program or library that starts at `start` in elf->fd, and returns its
 * size; or 0 if there is none. Offsets count from `start`, so use the result only for its headers.
 */
uint64_t kp_elf_load_embedded(struct kp_elf *elf, uint64_t start);

/* Frees the headers until the next kp_elf_load(). */
void kp_elf_unload(struct kp_elf *elf);

/* Unloads the headers if they are unusually large. Call this on a file that stays open, since a
 * hostile file can have megabytes of headers. Accepts NULL. */
void kp_elf_trim(struct kp_elf *elf);

/* Reads only the build id, for an identity check. Empty if the file has none or is not ELF. */
struct kp_build_id kp_elf_build_id(int fd);

/* Finds the build id in the contents of a note segment or a note section. */
struct kp_build_id kp_build_id_in_notes(struct kp_cursor notes, uint64_t alignment,
					bool big_endian);

/* A debug file has no code, so its headers lack the code's file offset in the original program. For
 * a debug file with one executable segment, this returns true and rebuilds the segment from a
 * mapping of the program. code->size is 0 if the mapping does not have the segment's size. */
bool kp_elf_restore_code(const struct kp_elf *elf, uint64_t mapped_offset, uint64_t mapped_size,
			 struct kp_segment *code);

/* Convert between the file offset and the link-time address of code. False if no segment contains
 * the code. kp_elf_offset_of() accepts only executable segments. */
bool kp_elf_address_at(const struct kp_elf *elf, uint64_t offset, uint64_t *address);
bool kp_elf_offset_of(const struct kp_elf *elf, uint64_t address, uint64_t *offset);

/* The first section of this name that has contents in the file, or NULL. */
const struct kp_elf_section *kp_elf_section(const struct kp_elf *elf, const char *name);

/* The addresses of a section, even if it has no contents, as in a debug file. Empty if there is no
 * such section. */
struct kp_range kp_elf_section_range(const struct kp_elf *elf, const char *name);

struct kp_debug_link {
	char name[NAME_MAX + 1]; /* of the debug file; "" if there is no usable link */
	uint32_t crc;            /* of the whole debug file */
};

struct kp_debug_link kp_elf_debug_link(const struct kp_elf *elf);

/* The first loadable segment whose contents in the file include an address, or NULL. */
const struct kp_segment *kp_elf_segment_at(const struct kp_elf *elf, uint64_t address);

/* The first segment of this type, or NULL. */
const struct kp_segment *kp_elf_segment(const struct kp_elf *elf, uint32_t type);

#endif
