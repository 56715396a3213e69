/* find_vmlinux.h - find a vmlinux or a .ko file by its build id.
 *
 * A search tries the user's paths, which may hold unrelated files, and then the paths that
 * distributions use. It prefers a file with DWARF. It returns a loaded file for the caller to
 * release, or NULL. A `release` of NULL means the running kernel's release.
 */
#ifndef KP_SPACE_KERNEL_FIND_VMLINUX_H
#define KP_SPACE_KERNEL_FIND_VMLINUX_H

#include "code/debuginfo/debugfile.h"
#include "space/files/running_build_id.h"

/* The link-time start of the kernel, unless it was built with another CONFIG_PHYSICAL_START. */
#define KP_X86_64_TEXT_START UINT64_C(0xffffffff81000000)

struct kp_elf *kp_vmlinux_find(const struct kp_debug_paths *paths, const struct kp_build_id *id,
			       const char *release);
struct kp_elf *kp_vmlinux_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id);

/* The installed .ko has no more names than kallsyms, so it is tried only if `for_code` is true.
 * Also NULL if too few descriptors are free. */
struct kp_elf *kp_kmod_find(const struct kp_debug_paths *paths, const char *module,
			    const struct kp_build_id *id, const char *release, bool for_code);

#endif
