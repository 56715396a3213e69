/* recorded_kernel.h - find names for the kernel that a recording was made on.
 *
 * All goes by its build id. That may be the running kernel's, in this boot or another; or lead to
 * the copy of kallsyms that perf keeps in its cache; or to a vmlinux.
 */
#ifndef KP_SPACE_KERNEL_RECORDED_KERNEL_H
#define KP_SPACE_KERNEL_RECORDED_KERNEL_H

#include "code/symbols/kallsyms.h"
#include "space/files/recorded_files.h"

/* Addresses are those of the recording. The caller owns what is in it. */
struct kp_recorded_vmlinux {
	struct kp_build_id build_id;
	struct kp_range text;        /* empty if that was hidden from perf */
	uint64_t slide;              /* how far the code ran above where it was linked */
	struct kp_kallsyms *symbols; /* of the core alone; or NULL */
	int vmlinux;                 /* or -1 */
	bool is_running;
	uint64_t shift;          /* then, how far it now runs above where it did */
	struct kp_error problem; /* if there are neither symbols nor a vmlinux */
};

void kp_recorded_vmlinux_find(const struct kp_recorded_files *archive,
			      struct kp_recorded_vmlinux *kernel);

#endif
