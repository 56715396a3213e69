/* loaded_code.h - track the kernel modules, BPF programs and trampolines of the running kernel.
 *
 * Ksymbol records report BPF programs and trampolines, but not kernel modules, and not code that
 * was loaded before sampling began. So the kernel's lists are reread, as seldom as possible. Times
 * are on the clock of the records. A function that returns false has run out of memory.
 */
#ifndef KP_SPACE_KERNEL_LOADED_CODE_H
#define KP_SPACE_KERNEL_LOADED_CODE_H

#include "base/containers/intern.h"
#include "capture/bpf/kernel_names.h"
#include "capture/sys/record.h"
#include "space/kernel/regions.h"

/* Set `strings`, and zero the rest. For a recording, also set `names` and `regions`. */
struct kp_loaded_code {
	struct kp_strings *strings;    /* for the names of regions */
	struct kp_kernel_names *names; /* NULL if the symbols are hidden */
	/* The symbols outside the core kernel, if kallsyms has been read since the start. */
	struct kp_kallsyms *reread_symbols;
	KP_VEC(struct kp_kallsyms *) own_symbols; /* of regions */
	bool knows_generated; /* the trampolines in kallsyms are among the regions */
	struct kp_regions regions;
	uint64_t modules_listed_at, programs_listed_at;
	long uevents; /* /sys/kernel/uevent_seqnum at `uevents_read_at` */
	uint64_t uevents_read_at;
	bool has_modules;  /* the kernel supports loadable modules */
	bool records_lost; /* since the programs were listed */
};

/* Opens the names, and reads the lists. If the symbols are hidden, *problem says why. */
bool kp_loaded_code_begin(struct kp_loaded_code *loaded, bool whole_table,
			  struct kp_error *problem);
void kp_loaded_code_deinit(struct kp_loaded_code *loaded);

/* Returns the latest copy of kallsyms, which may lack the core kernel; or NULL if there is none. */
const struct kp_kallsyms *kp_loaded_code_symbols(const struct kp_loaded_code *loaded);

/* Returns the symbols that include those of a module, or NULL if it was unloaded too soon. */
const struct kp_kallsyms *kp_region_symbols(const struct kp_loaded_code *loaded,
					    const struct kp_region *region);

/* Rereads the list of kernel modules. */
bool kp_loaded_code_refresh(struct kp_loaded_code *loaded);

/* Applies a record other than a sample. */
bool kp_loaded_code_apply(struct kp_loaded_code *loaded, const struct kp_record *record);

/* Finds the region that contained an address outside the core kernel, or sets *region to NULL. The
 * region is valid until the next call on `loaded`. */
bool kp_loaded_code_find(struct kp_loaded_code *loaded, uint64_t time, uint64_t address,
			 struct kp_region **region);

#endif
