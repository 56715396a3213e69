/* kmod.h - symbols and code from a .ko file, laid out as the kernel loaded the module.
 *
 * The sections of a .ko have no addresses. Each section gets its address from a symbol that is in
 * kallsyms too, so a section with no such symbol is left out. If kallsyms has no symbols, only
 * .text is placed, and only if it is the first code in the file: the kernel keeps the file's order.
 */
#ifndef KP_CODE_SYMBOLS_KMOD_H
#define KP_CODE_SYMBOLS_KMOD_H

#include "base/containers/intern.h"
#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Adds the file's symbols to `sized`. `loaded` holds the candidates from kallsyms. An image with no
 * bytes gets the file's code, with calls and jumps patched as the kernel would patch them. `sized`
 * owns that code. False if memory ran out. */
bool kp_kmod_read(int fd, const struct kp_candidates *loaded, struct kp_candidates *sized,
		  struct kp_image *image);

/* A relocation against a symbol outside the module's code. */
struct kp_kmod_import {
	uint64_t address;
	const char *name;
};

struct kp_kmod_layout {
	KP_VEC(struct kp_kmod_section {
		size_t index; /* in the file */
		struct kp_range range;
	}) sections;
	KP_VEC(struct kp_kmod_import) imports; /* by place */
	struct kp_strings *names;
};

/* Finds the address of each section, and the imports. False if memory ran out. */
bool kp_kmod_layout_init(struct kp_kmod_layout *layout, int fd, const struct kp_candidates *loaded);
void kp_kmod_layout_deinit(struct kp_kmod_layout *layout); /* accepts a zeroed layout */

#endif
