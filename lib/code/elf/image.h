/* image.h - the contents of a program by link-time address, and the pointers in its data.
 *
 * An image may lack some or all of its bytes, as a debug file does. It still says where the code
 * is. dynamic.h adds the relocations and the GOT entries.
 */
#ifndef KP_CODE_ELF_IMAGE_H
#define KP_CODE_ELF_IMAGE_H

#include "code/elf/elf.h"

struct kp_span {
	struct kp_range range;
	const uint8_t *bytes;
};

/* A word that the dynamic linker fills with the address of a function. */
struct kp_got_entry {
	uint64_t address;
	const char *name;  /* of the function; NULL for an IRELATIVE relocation */
	uint64_t resolver; /* the IFUNC resolver, or 0 */
	uint64_t index;    /* in DT_JMPREL, or UINT64_MAX */
};

/* A zeroed image is empty. */
struct kp_image {
	uint16_t machine;       /* EM_*; EM_NONE if the code must not be disassembled */
	bool non_pie;           /* not position-independent, so an immediate may be an address */
	bool is_kernel;         /* kernel code */
	bool interposable;      /* a library, which calls its own exports through the GOT */
	bool has_most_symbols;  /* nearly every function has a symbol, but with no size */
	bool implicit_pointers; /* `data` has pointers that `relocations` do not list */
	kp_ranges code;         /* normalised */
	kp_ranges data;         /* normalised */
	KP_VEC(struct kp_span) spans;         /* by address */
	KP_VEC(struct kp_cursor) relocations; /* tables of Elf64_Rela */
	KP_VEC(struct kp_got_entry) got;      /* by address */
	KP_VEC(uint64_t) entry_points;        /* function starts: e_entry, DT_INIT and DT_FINI */

	/* The mapped file that the spans point into, or NULL. The image owns the mapping. */
	void *mapping;
	size_t mapping_size;
};

/* Maps a loaded ELF file into a zeroed image. Call this only in the worker: if the file shrinks,
 * reading the image raises SIGBUS. */
int kp_image_load(struct kp_image *image, const struct kp_elf *elf, struct kp_error *err);
void kp_image_deinit(struct kp_image *image);

/* Drops the file's pages from the resident set. They are faulted in again on the next read. */
void kp_image_drop_pages(const struct kp_image *image);

/* The same for the pages of some of the image's bytes. */
void kp_image_drop_range(const struct kp_image *image, struct kp_cursor bytes);

void kp_image_sort_spans(struct kp_image *image);

/* The bytes from an address to the end of its span. Empty if the image lacks the address. */
struct kp_cursor kp_image_at(const struct kp_image *image, uint64_t address);

/* kp_image_at(range.start), limited to the range. */
struct kp_cursor kp_image_bytes(const struct kp_image *image, struct kp_range range);

/* The contents of a section of the mapped file. Empty if `section` is NULL. */
struct kp_cursor kp_image_section(const struct kp_image *image,
				  const struct kp_elf_section *section);

/* NULL if no GOT entry is at the address. */
const struct kp_got_entry *kp_image_got_entry(const struct kp_image *image, uint64_t address);

/* Calls visit() with the address and the value of each data word that may point into the image.
 * Stops and returns false if visit() returns false. */
bool kp_image_each_pointer(const struct kp_image *image,
			   bool (*visit)(void *context, uint64_t address, uint64_t value),
			   void *context);

#endif
