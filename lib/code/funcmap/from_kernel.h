/* from_kernel.h - what is known of the code of the running kernel, or of one of its modules.
 *
 * kallsyms gives only starts. Where the code can be had, each name ends where disassembly says that
 * its function does, and what follows has none. Where it cannot, the name is assumed to run up to
 * the next symbol. Addresses are those of the profile: see space/kernel/kernel.h.
 */
#ifndef KP_CODE_FUNCMAP_FROM_KERNEL_H
#define KP_CODE_FUNCMAP_FROM_KERNEL_H

#include "code/funcmap/funcmap.h"
#include "code/symbols/kallsyms.h"

struct kp_kernel_image {
	struct kp_candidates names; /* each assumed to run up to the next symbol */
	kp_ranges code;             /* normalised; of the core kernel, only what had hits */
	uint8_t *bytes;             /* those of each range, end to end; or NULL */
	bool is_core;               /* which, unlike a module, cannot have been stripped */
	int fd;                     /* its vmlinux or .ko, or -1 */

	/* For the names of what it calls: borrowed, or NULL. Their addresses are `bias` higher. */
	const struct kp_kallsyms *symbols;
	uint64_t bias;
};

void kp_kernel_image_deinit(struct kp_kernel_image *part);

#define KP_VMLINUX_REMEDY "Install the kernel's debug package, or give its vmlinux to --debug-file."

/* Returns a descriptor of /proc/kcore, or -1 with the cause and the remedy. */
int kp_kcore_open(struct kp_error *err);

/* Copies its code out of /proc/kcore or a vmlinux, where each address is `bias` higher. False if
 * any of it is not there. */
bool kp_kernel_image_copy(struct kp_kernel_image *part, int fd, uint64_t bias);

/* This is for a worker. The map refers to the part. */
struct kp_funcmap *kp_kernel_image_funcmap(const struct kp_kernel_image *part,
					   struct kp_error *err);

#endif
