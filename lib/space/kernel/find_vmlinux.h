/* find_vmlinux.h - find the ELF files of a kernel and its modules, by their build ids. */
#ifndef KP_SPACE_KERNEL_FIND_VMLINUX_H
#define KP_SPACE_KERNEL_FIND_VMLINUX_H

#include "base/buildid.h"
#include "code/debuginfo/debugfile.h"

/* Where the kernel is linked to start, unless it was built with another CONFIG_PHYSICAL_START. */
#define KP_X86_64_TEXT_START UINT64_C(0xffffffff81000000)

/* Of a module that is loaded now, or of the core kernel if `module` is NULL. None if it has none,
 * or /sys is not mounted. */
struct kp_build_id kp_running_build_id(const char *module);

/* Each tries the given places, which may hold files of anything else, and then those that
 * distributions use. It prefers a file with DWARF, and returns -1 if there is none at all. */
int kp_vmlinux_open(const struct kp_debug_paths *places);

/* For any kernel. A `release` of NULL is that of the running one. */
int kp_vmlinux_find(const struct kp_debug_paths *places, const struct kp_build_id *id,
		    const char *release);

/* From debuginfod, or -1. */
int kp_vmlinux_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id);

/* The installed file adds nothing to kallsyms but its code, so it is opened only `for_code`. */
int kp_kmod_open(const struct kp_debug_paths *places, const char *module,
		 const struct kp_build_id *id, const char *release, bool for_code);

#endif
