/* dynamic.h - what a 64-bit ELF file tells the dynamic linker. None of it needs section headers. */
#ifndef KP_CODE_ELF_DYNAMIC_H
#define KP_CODE_ELF_DYNAMIC_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Fills in an image's relocations and slots, and adds to its entries. False if memory ran out. */
bool kp_dynamic_read(const struct kp_elf *elf, struct kp_image *image);

/* Claims the exported functions of a file whose symbols libbfd cannot find. The names point into
 * the image. False if memory ran out. */
bool kp_dynsym_collect(const struct kp_elf *elf, const struct kp_image *image,
		       struct kp_candidates *evidence);

#endif
