/* kernel.h - the kernel and the code loaded into it, as modules of a profile.
 *
 * Each loadable module, BPF program and trampoline is a module of its own. An address in the core
 * kernel is given as it was linked, where that is known, and any other as an offset from the start
 * of its module's code. Times are those of records.
 */
#ifndef KP_SPACE_KERNEL_KERNEL_H
#define KP_SPACE_KERNEL_KERNEL_H

#include "capture/sys/record.h"
#include "code/debuginfo/debugfile.h"
#include "code/funcmap/from_kernel.h"
#include "code/symbols/kallsyms.h"
#include "space/files/recorded_files.h"
#include "space/kernel/regions.h"

struct kp_kernel;

/* Reads the kernel's symbols. If they are hidden, all its code is one module without names.
 * NULL if memory ran out. */
struct kp_kernel *kp_kernel_create(const struct kp_debug_paths *places, struct kp_catalog *catalog);

/* The kernel of a recording, of which nothing is known until kp_kernel_recognise(). That is for
 * when the first sample in it comes, and returns false if memory ran out. */
struct kp_kernel *kp_kernel_create_recorded(const struct kp_recorded_files *archive,
					    struct kp_catalog *catalog);
bool kp_kernel_recognise(struct kp_kernel *kernel);

void kp_kernel_destroy(struct kp_kernel *kernel); /* accepts NULL */

/* NULL if they are hidden. They are as they were at the start. */
const struct kp_kallsyms *kp_kernel_symbols(const struct kp_kernel *kernel);

/* Where the core kernel's code is at run time; empty if that is hidden. */
struct kp_range kp_kernel_text(const struct kp_kernel *kernel);

/* The descriptor of its vmlinux, which stays with it; or -1. */
int kp_kernel_vmlinux(const struct kp_kernel *kernel);

/* Notices modules that have been loaded or unloaded. False if memory ran out. */
bool kp_kernel_refresh(struct kp_kernel *kernel);

/* Takes in a record other than a sample. False if memory ran out. */
bool kp_kernel_apply(struct kp_kernel *kernel, const struct kp_record *record);

/* Finds what held an address outside the core kernel, or sets *region to NULL. The region is valid
 * until the next call on the kernel. False if memory ran out. */
bool kp_kernel_find(struct kp_kernel *kernel, uint64_t time, uint64_t address,
		    struct kp_region **region);

/* Turns a run-time address into one in a module, or sets *module to KP_NONE if it is in none.
 * False if memory ran out. */
bool kp_kernel_resolve(struct kp_kernel *kernel, uint64_t time, uint64_t *address,
		       uint32_t *module);

/* After the run: hands over, once, what is known of a module that kp_kernel_resolve() gave. Of the
 * core kernel it reads only the functions that hold `sampled`. False if memory ran out. */
bool kp_kernel_take_image(struct kp_kernel *kernel, uint32_t module, const kp_ranges *sampled,
			  struct kp_kernel_image *part);

#endif
