/* loaded_code.h - track the kernel modules, BPF programs and trampolines of the running kernel.
 *
 * Ksymbol records report BPF programs and trampolines, but not kernel modules, and not code that
 * was loaded before sampling began. So the kernel's lists are reread, as seldom as possible. Times
 * are on the clock of the records. A function that returns false has run out of memory.
 */
#ifndef KP_SPACE_KERNEL_LOADED_CODE_H
#define KP_SPACE_KERNEL_LOADED_CODE_H

#include "base/containers/intern.h"
#include "capture/sys/record.h"
#include "code/symbols/kallsyms.h"
#include "space/kernel/regions.h"

/* Set `strings`, and zero the rest. For a recording, also set `symbols` and `regions`. */
struct kp_loaded_code {
	struct kp_strings *strings;  /* for the names of regions */
	struct kp_kallsyms *symbols; /* as at the start; NULL if they are hidden */
	struct kp_kallsyms
		*reread_symbols; /* the symbols outside the core kernel, if they have been reread */
	struct kp_regions regions;
	uint64_t modules_listed_at, programs_listed_at;
	long uevents; /* /sys/kernel/uevent_seqnum at `uevents_read_at` */
	uint64_t uevents_read_at;
	bool has_modules;  /* the kernel supports loadable modules */
	bool records_lost; /* since the programs were listed */
};

/* Reads the symbols and the lists. If the symbols are hidden, *problem says why. */
bool kp_loaded_code_begin(struct kp_loaded_code *loaded, struct kp_error *problem);
void kp_loaded_code_deinit(struct kp_loaded_code *loaded);

/* Returns the most recently read symbols, which may lack the core kernel's. */
const struct kp_kallsyms *kp_loaded_code_symbols(const struct kp_loaded_code *loaded);

/* Rereads the list of kernel modules. */
bool kp_loaded_code_refresh(struct kp_loaded_code *loaded);

/* Applies a record other than a sample. */
bool kp_loaded_code_apply(struct kp_loaded_code *loaded, const struct kp_record *record);

/* Finds the region that contained an address outside the core kernel, or sets *region to NULL. The
 * region is valid until the next call on `loaded`. */
bool kp_loaded_code_find(struct kp_loaded_code *loaded, uint64_t time, uint64_t address,
			 struct kp_region **region);

#endif
