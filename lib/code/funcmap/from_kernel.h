/* from_kernel.h - build the function map of the core kernel or of code loaded into it.
 *
 * kallsyms gives only the start of each function. If the code is available, disassembly finds the
 * end, and any code after that is unnamed. Otherwise a function is assumed to extend to the next
 * symbol. Addresses are those of sites: see space/kernel/kernel.h.
 */
#ifndef KP_CODE_FUNCMAP_FROM_KERNEL_H
#define KP_CODE_FUNCMAP_FROM_KERNEL_H

#include "code/funcmap/funcmap.h"
#include "code/symbols/kallsyms.h"

struct kp_kernel_image {
	struct kp_candidates names; /* from kallsyms; each extends to the next symbol */
	kp_ranges code;             /* normalised; for the core, only the sampled functions */
	uint8_t *bytes;             /* the contents of `code`, concatenated; or NULL */
	bool is_core;               /* the core kernel, whose symbols cannot have been stripped */
	struct kp_elf *elf;         /* the vmlinux or .ko, owned; or NULL */

	/* Names the targets of calls. Borrowed, or NULL. A kallsyms address is `bias` higher. */
	const struct kp_kallsyms *symbols;
	uint64_t bias;
};

void kp_kernel_image_deinit(struct kp_kernel_image *kernel);

#define KP_VMLINUX_REMEDY "Install the kernel's debug package, or give its vmlinux to --debug-file."

/* Returns a descriptor of /proc/kcore, or -1 with the cause and the remedy. */
int kp_kcore_open(struct kp_error *err);

/* Sets `bytes` from /proc/kcore, in which each address is `bias` higher, or from the vmlinux in
 * `elf`. False if any of the code is missing. */
bool kp_kernel_image_copy(struct kp_kernel_image *kernel, int kcore, uint64_t bias);
bool kp_kernel_image_copy_vmlinux(struct kp_kernel_image *kernel);

/* Call this only in the worker. `vmlinux` starts zeroed, and keeps the symbols of the vmlinux for
 * later calls. The map borrows from both arguments. */
struct kp_funcmap *kp_kernel_image_funcmap(const struct kp_kernel_image *kernel,
					   struct kp_candidates *vmlinux, struct kp_error *err);

#endif
