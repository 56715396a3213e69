/* kmod.h - the file of a loadable module, laid out as the kernel has loaded it.
 *
 * Its sections have no addresses. Each is placed by a symbol that kallsyms has too, so a section
 * with no such symbol is left out. With no symbols at all, only .text is placed, and only if no
 * other code comes before it in the file: the kernel lays sections out in that order.
 */
#ifndef KP_CODE_SYMBOLS_KMOD_H
#define KP_CODE_SYMBOLS_KMOD_H

#include "base/containers/intern.h"
#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Adds its symbols to `sized`, given the claims from kallsyms. If the image has no bytes, it gets
 * those of the file, with calls and jumps patched as the kernel would; they lie in the storage of
 * `sized`. False if memory ran out. */
bool kp_kmod_read(int fd, const struct kp_candidates *loaded, struct kp_candidates *sized,
		  struct kp_image *image);

/* A reference to something outside the module's code, which the kernel fills in. */
struct kp_kmod_import {
	uint64_t place;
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

/* Says where its sections are, and what their code refers to. False if memory ran out. */
bool kp_kmod_layout_init(struct kp_kmod_layout *layout, int fd, const struct kp_candidates *loaded);
void kp_kmod_layout_deinit(struct kp_kmod_layout *layout); /* accepts a zeroed layout */

#endif
