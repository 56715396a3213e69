/* dynamic.h - read PT_DYNAMIC of a 64-bit ELF file. It works without section headers. */
#ifndef KP_CODE_ELF_DYNAMIC_H
#define KP_CODE_ELF_DYNAMIC_H

#include "code/elf/image.h"

/* Adds the relocations, the GOT entries, DT_INIT and DT_FINI to the image that kp_image_load() made
 * from `elf`. False if memory ran out. */
bool kp_dynamic_read(const struct kp_elf *elf, struct kp_image *image);

/* Calls visit() for each dynamic symbol that is defined and has a name. The name points into the
 * image. Stops and returns false if visit() returns false. */
bool kp_dynamic_each_symbol(const struct kp_elf *elf, const struct kp_image *image,
			    bool (*visit)(void *context, const Elf64_Sym *symbol, const char *name),
			    void *context);

#endif
