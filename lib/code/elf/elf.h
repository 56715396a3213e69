/* elf.h - the headers of an ELF file: where its parts lie, and which build it is.
 *
 * This is all of a file that kprof reads while it has privileges. It is read with pread(), so a
 * file that shrinks meanwhile gives an error and not a signal. A damaged file gives what is left.
 * libelf is not used here because it believes the counts and sizes in a file, and a sparse file
 * that takes no room on disk can make it allocate all the memory there is.
 */
#ifndef KP_CODE_ELF_ELF_H
#define KP_CODE_ELF_ELF_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buildid.h"
#include "base/containers/range.h"
#include "base/cursor.h"
#include "base/error.h"

struct kp_segment {
	uint32_t type, flags; /* PT_*, PF_* */
	uint64_t address, offset;
	uint64_t size; /* bytes that the file claims to hold; it may be cut short */
	uint64_t memory_size;
};

struct kp_elf_section {
	char name[32];
	uint32_t type;  /* SHT_* */
	uint64_t flags; /* SHF_* */
	uint64_t address, offset, size;
};

#define KP_NO_SECTIONS "it has no section headers"

struct kp_elf {
	uint16_t type, machine; /* ET_*, EM_* */
	uint8_t word_size;      /* 4 or 8 */
	bool native_order;      /* its byte order is this machine's */
	uint64_t entry, file_size;
	struct kp_build_id build_id;
	KP_VEC(struct kp_segment) segments;
	KP_VEC(struct kp_elf_section) sections;
	const char *damage; /* what is wrong with the file, or NULL */
};

/* On failure *elf is left zeroed. */
int kp_elf_init(struct kp_elf *elf, int fd, struct kp_error *err);
void kp_elf_deinit(struct kp_elf *elf);

/* Opens a file that the user named, and reads its headers. Returns a descriptor, or -1. */
int kp_elf_open(const char *path, struct kp_elf *elf, struct kp_error *err);

/* The build id of a file; none if it has none, or is not ELF. */
struct kp_build_id kp_elf_build_id(int fd);

/* The same, from the bytes of a segment or a section of notes. */
struct kp_build_id kp_build_id_in_notes(struct kp_cursor notes, uint64_t alignment,
					bool big_endian);

/* A debug file has no code, and so does not say at what offset its program has it. If it has one
 * executable segment, and a mapping of the program is of just that size, this takes the offset from
 * the mapping, for kp_elf_address_at() to use. */
void kp_elf_restore_code(struct kp_elf *elf, uint64_t mapped_offset, uint64_t mapped_size);

/* Finds the link-time address of the code at a file offset. */
bool kp_elf_address_at(const struct kp_elf *elf, uint64_t offset, uint64_t *address);

/* The reverse. False if the address is not in a segment of code. */
bool kp_elf_offset_of(const struct kp_elf *elf, uint64_t address, uint64_t *offset);

/* The first section of this name that has bytes in the file, or NULL. */
const struct kp_elf_section *kp_elf_section(const struct kp_elf *elf, const char *name);

/* The addresses of a section, which a debug file has too, though not its bytes. Zeroed if there is
 * no such section. */
struct kp_range kp_elf_section_range(const struct kp_elf *elf, const char *name);

/* The first segment of this type, or NULL. */
const struct kp_segment *kp_elf_segment(const struct kp_elf *elf, uint32_t type);

#endif
