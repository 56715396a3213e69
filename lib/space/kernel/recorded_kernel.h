/* recorded_kernel.h - find symbols for the kernel that a recording was made on.
 *
 * The recorded build id decides. It may match the running kernel, from this boot or an earlier one;
 * a copy of kallsyms in perf's build-id cache; or a vmlinux.
 */
#ifndef KP_SPACE_KERNEL_RECORDED_KERNEL_H
#define KP_SPACE_KERNEL_RECORDED_KERNEL_H

#include "capture/bpf/kernel_names.h"
#include "space/files/recorded_files.h"

/* What is known of the core kernel. Addresses are those in the samples. */
struct kp_core_kernel {
	struct kp_build_id build_id;
	struct kp_range text;    /* empty if kernel addresses were hidden */
	uint64_t slide;          /* the KASLR offset: sampled minus link-time address */
	struct kp_elf *vmlinux;  /* or NULL */
	bool is_running;         /* the running kernel is of this build */
	uint64_t shift;          /* if so: its address in this boot minus the sampled address */
	struct kp_error problem; /* why there are no symbols, if there is no vmlinux either */
};

/* Fills *core, and returns its names or NULL. The caller owns the names and the vmlinux. */
struct kp_kernel_names *kp_recorded_kernel_find(const struct kp_recorded_files *files,
						struct kp_core_kernel *core);

#endif
