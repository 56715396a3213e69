/* loaded_code.h - keep up with the code that comes and goes in the running kernel.
 *
 * Records tell of BPF programs and trampolines, but not of loadable modules, and not of what was
 * there before sampling began. So the kernel's lists are read again, as seldom as will do. Times
 * are those of records. A function here returns false if memory ran out.
 */
#ifndef KP_SPACE_KERNEL_LOADED_CODE_H
#define KP_SPACE_KERNEL_LOADED_CODE_H

#include "base/containers/intern.h"
#include "capture/sys/record.h"
#include "code/symbols/kallsyms.h"
#include "space/kernel/regions.h"

/* Set `strings`, and zero the rest. For a recording, set the symbols and the regions from that. */
struct kp_loaded_code {
	struct kp_strings *strings;  /* for the names of regions */
	struct kp_kallsyms *symbols; /* as at the start; NULL if they are hidden */
	struct kp_kallsyms *newer;   /* those outside the core, if they have been read again */
	struct kp_regions regions;
	uint64_t modules_listed_at, programs_listed_at;
	long uevents; /* how many the kernel had sent at `uevents_read_at` */
	uint64_t uevents_read_at;
	bool has_modules;  /* the kernel was built to load them */
	bool records_lost; /* since the programs were listed */
};

/* Reads the symbols and the lists. If the symbols are hidden, *problem says why. */
bool kp_loaded_code_begin(struct kp_loaded_code *census, struct kp_error *problem);
void kp_loaded_code_deinit(struct kp_loaded_code *census);

/* The latest that have been read, which may lack those of the core. */
const struct kp_kallsyms *kp_loaded_code_symbols(const struct kp_loaded_code *census);

/* Notices modules that have been loaded or unloaded. */
bool kp_loaded_code_refresh(struct kp_loaded_code *census);

/* Takes in a record other than a sample. */
bool kp_loaded_code_apply(struct kp_loaded_code *census, const struct kp_record *record);

/* Finds what held an address outside the core kernel, or sets *region to NULL. The region is valid
 * until the next call on the census. */
bool kp_loaded_code_find(struct kp_loaded_code *census, uint64_t time, uint64_t address,
			 struct kp_region **region);

#endif
