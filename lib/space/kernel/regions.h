/* regions.h - the address ranges of code outside the core kernel, and when each was loaded.
 *
 * Such code is loaded and unloaded, and its addresses are reused. Records report some changes in
 * order with the samples. The rest are found by comparing the kernel's lists, which are newer than
 * the samples being resolved, and date a change only to between two listings. So an unloaded region
 * is kept for a while, and an address that could belong to either of two regions resolves to
 * neither. Times are on the clock of the records.
 */
#ifndef KP_SPACE_KERNEL_REGIONS_H
#define KP_SPACE_KERNEL_REGIONS_H

#include "code/symbols/kallsyms.h"
#include "space/model/catalog.h"

enum kp_region_kind {
	KP_REGION_MODULE,
	KP_REGION_PROGRAM, /* one function of a BPF program */
	KP_REGION_TRAMPOLINE,
};

struct kp_region {
	struct kp_range code;
	enum kp_region_kind kind;
	const char *name;                      /* interned */
	bool exact;                            /* if false, the real end may be lower */
	bool in_kallsyms;                      /* it was loaded when kallsyms was read */
	const struct kp_kallsyms *own_symbols; /* if not: those that BPF gave for it, or NULL */
	bool trimmed;                          /* its end has been checked against kallsyms */
	bool awaits_record;      /* missing from a list, but its unload record is yet to come */
	uint64_t since, until;   /* it was not loaded before `since`, nor from `until` on */
	uint64_t found_at;       /* the time of the listing or record that reported it */
	struct kp_range trusted; /* the times at which a sample may resolve to it */
	bool is_library;         /* a recording gave it the path of a library */
	uint32_t module;         /* in the catalog; KP_NONE until it is needed */
};

typedef KP_VEC(struct kp_region) kp_region_list;

/* Starts zeroed. */
struct kp_regions {
	kp_region_list present; /* by address */
	kp_region_list unloaded;
};

static inline struct kp_region kp_region_make(enum kp_region_kind kind, const char *name,
					      struct kp_range code)
{
	return (struct kp_region){ .code = code,
				   .kind = kind,
				   .name = name,
				   .until = UINT64_MAX,
				   .trusted.end = UINT64_MAX,
				   .module = KP_NONE };
}

void kp_regions_deinit(struct kp_regions *regions);

/* Removes the BPF programs and trampolines that are known to overlap a range. */
void kp_regions_remove(struct kp_regions *regions, struct kp_range code);

/* False if memory ran out. */
bool kp_regions_add(struct kp_regions *regions, struct kp_region region);

/* All regions of one kind, as the kernel listed them. A nonzero `since` came from the kernel. */
struct kp_region_listing {
	enum kp_region_kind kind;
	kp_region_list *list;
	uint64_t previous, time; /* the times of the previous listing and of this one */
	bool ends_are_recorded;  /* an unload record will come for each missing region */
};

/* Applies a listing, and sorts its list. False if memory ran out. */
bool kp_regions_update(struct kp_regions *regions, struct kp_region_listing listing);

/* Call this when records were lost before `time`: the awaited unload records may never come. */
void kp_regions_stop_waiting(struct kp_regions *regions, uint64_t time);

/* Returns the region that contained an address at a time, valid until the next change; or NULL. */
struct kp_region *kp_regions_find(const struct kp_regions *regions, uint64_t address,
				  uint64_t time);

#endif
