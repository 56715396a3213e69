/* image.h - the bytes of a program, by link-time address, and the pointers among them.
 *
 * An image may lack some or all of its bytes; it then says only where the code is.
 */
#ifndef KP_CODE_ELF_IMAGE_H
#define KP_CODE_ELF_IMAGE_H

#include "base/containers/range.h"
#include "base/cursor.h"
#include "code/elf/elf.h"

struct kp_span {
	struct kp_range range;
	const uint8_t *bytes;
};

/* A word that the dynamic linker fills with the address of a function. */
struct kp_got_entry {
	uint64_t address;
	const char *name;  /* of the function; NULL if a resolver chooses it */
	uint64_t resolver; /* or 0 */
	uint64_t index;    /* among the lazily bound relocations, or UINT64_MAX */
};

/* A zeroed image is empty. */
struct kp_image {
	uint16_t machine;  /* EM_*; EM_NONE if its code is not to be decoded */
	bool fixed;        /* it runs at its link-time addresses, so a plain number may be one */
	bool privileged;   /* it is part of a kernel */
	bool interposable; /* its own code reaches its exports through slots, as a library's does */
	bool well_named;   /* nearly every function in it has a symbol, though with no size */
	bool bare_pointers; /* its data holds pointers that no entry of `relocations` gives */
	kp_ranges code;     /* normalised */
	kp_ranges data;     /* where those pointers may be */
	KP_VEC(struct kp_span) spans;         /* by address */
	KP_VEC(struct kp_cursor) relocations; /* tables of Elf64_Rela */
	KP_VEC(struct kp_got_entry) slots;    /* by address */
	KP_VEC(uint64_t) entries;             /* where its headers say that functions start */

	/* What the spans point into, if the image owns that: it is unmapped with the image. */
	void *mapping;
	size_t mapping_size;
};

/* Maps an ELF file into a zeroed image. If the file shrinks, reading the image raises SIGBUS, so
 * this is for a worker. */
int kp_image_load(struct kp_image *image, const struct kp_elf *elf, int fd, struct kp_error *err);
void kp_image_deinit(struct kp_image *image);

/* Gives back the pages of its file that have been read, which would count as kprof's memory. They
 * return when they are read again. */
void kp_image_drop_pages(const struct kp_image *image);

void kp_image_sort_spans(struct kp_image *image);

/* The bytes from an address to the end of its span; none if the image does not have them. */
struct kp_cursor kp_image_at(const struct kp_image *image, uint64_t address);

/* The same, but no further than the end of the range. */
struct kp_cursor kp_image_bytes(const struct kp_image *image, struct kp_range range);

/* A section of the file that was loaded; none if `section` is NULL. */
struct kp_cursor kp_image_section(const struct kp_image *image,
				  const struct kp_elf_section *section);

const struct kp_got_entry *kp_image_got_entry(const struct kp_image *image,
					      uint64_t address); /* or NULL */

/* Calls visit with the place and the value of each word of data that may be a pointer into the
 * image, until it returns false. Returns what it last returned. */
bool kp_image_each_pointer(const struct kp_image *image,
			   bool (*visit)(void *context, uint64_t place, uint64_t value),
			   void *context);

#endif
