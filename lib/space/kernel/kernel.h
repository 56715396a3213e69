/* kernel.h - resolve a kernel address to a module, and collect what is needed to symbolize it.
 *
 * The core kernel is one module. Each piece of loaded code is another: a loadable module, a BPF
 * program or a trampoline. A site in the core has its link-time address, if the KASLR offset is
 * known. A site in loaded code has its offset from the start of that code.
 *
 * A kernel address gets its name in two steps. During the run, kp_kernel_resolve() finds the
 * module; loaded_code.h tracks what occupied each address at each record's time. After the run,
 * kp_kernel_take_image() collects names from capture/bpf/kernel_names.h, code from /proc/kcore, and
 * a file from find_vmlinux.h. The worker then turns that image into functions, in
 * code/funcmap/from_kernel.h. For a recording, recorded_kernel.h finds the symbols.
 */
#ifndef KP_SPACE_KERNEL_KERNEL_H
#define KP_SPACE_KERNEL_KERNEL_H

#include "capture/bpf/kernel_names.h"
#include "code/funcmap/from_kernel.h"
#include "space/files/recorded_files.h"
#include "space/kernel/regions.h"

struct kp_kernel;

/* If the addresses are hidden, all kernel code is one module with no names. `wants_aliases` reads
 * all of /proc/kallsyms. NULL if memory ran out. */
struct kp_kernel *kp_kernel_create(const struct kp_debug_paths *paths, bool wants_aliases,
				   struct kp_catalog *catalog);

/* The kernel of a recording is unknown until kp_kernel_identify(). Call that at the first kernel
 * sample; it returns false if memory ran out. */
struct kp_kernel *kp_kernel_create_recorded(const struct kp_recorded_files *recorded,
					    struct kp_catalog *catalog);
bool kp_kernel_identify(struct kp_kernel *kernel);

void kp_kernel_destroy(struct kp_kernel *kernel); /* accepts NULL */

/* The names of the core kernel, or NULL if they are hidden. */
struct kp_kernel_names *kp_kernel_names(const struct kp_kernel *kernel);

/* The run-time addresses of the core kernel's code. Empty if they are hidden. */
struct kp_range kp_kernel_text(const struct kp_kernel *kernel);

/* False for the kernel of a recording. */
bool kp_kernel_is_live(const struct kp_kernel *kernel);

/* A borrowed descriptor of the vmlinux, or -1. */
int kp_kernel_vmlinux(const struct kp_kernel *kernel);

/* Detects kernel modules that have been loaded or unloaded. False if memory ran out. */
bool kp_kernel_refresh(struct kp_kernel *kernel);

/* Applies a record that is not a sample. False if memory ran out. */
bool kp_kernel_apply(struct kp_kernel *kernel, const struct kp_record *record);

/* Finds the loaded code that occupied an address at `time`, or sets *region to NULL. The region is
 * valid until the next call on `kernel`. False if memory ran out. */
bool kp_kernel_find(struct kp_kernel *kernel, uint64_t time, uint64_t address,
		    struct kp_region **region);

/* Converts a run-time address to the address of a site in *module, which is KP_NONE if no module
 * contains the address. False if memory ran out. */
bool kp_kernel_resolve(struct kp_kernel *kernel, uint64_t time, uint64_t *address,
		       uint32_t *module);

/* Moves the names and code of a module to *image. Call it after the run, once for each module. For
 * the core kernel it reads only the functions that contain `sampled`. False if memory ran out. */
bool kp_kernel_take_image(struct kp_kernel *kernel, uint32_t module, const kp_ranges *sampled,
			  struct kp_kernel_image *image);

#endif
