/* regions.h - where the kernel has code outside its core, and when it had.
 *
 * Such code comes and goes, and its addresses are used again. Records tell of some changes in step
 * with the samples. The others are found by comparing lists, which runs ahead of the samples and
 * dates a change only to between two lists. So a region that has gone is kept for a while, and an
 * address that either of two regions may have held is given to neither. Times are those of records.
 */
#ifndef KP_SPACE_KERNEL_REGIONS_H
#define KP_SPACE_KERNEL_REGIONS_H

#include "base/containers/range.h"
#include "space/model/catalog.h"

enum kp_region_kind {
	KP_REGION_MODULE,
	KP_REGION_PROGRAM, /* one function of a BPF program */
	KP_REGION_TRAMPOLINE,
};

struct kp_region {
	struct kp_range code;
	enum kp_region_kind kind;
	const char *name;        /* interned */
	bool exact;              /* if not, it may end sooner than it says */
	bool in_symbols;         /* it was there when kallsyms was read */
	bool trimmed;            /* its end has been checked against kallsyms */
	bool awaits_record;      /* a list lacks it, but the record of its end has yet to come */
	uint64_t since, until;   /* it was not there before the one, nor from the other on */
	uint64_t found_at;       /* the time of the list or the record that told of it */
	struct kp_range vouched; /* the times at which a hit may be given to it */
	uint32_t module, driver; /* in the catalog; KP_NONE until they are needed */
};

typedef KP_VEC(struct kp_region) kp_region_list;

/* Zeroed, it is empty. */
struct kp_regions {
	kp_region_list present; /* by address */
	kp_region_list gone;
};

static inline struct kp_region kp_region_make(enum kp_region_kind kind, const char *name,
					      struct kp_range code)
{
	return (struct kp_region){ .code = code,
				   .kind = kind,
				   .name = name,
				   .until = UINT64_MAX,
				   .vouched.end = UINT64_MAX,
				   .module = KP_NONE,
				   .driver = KP_NONE };
}

void kp_regions_deinit(struct kp_regions *regions);

/* Forgets the generated code that is known to overlap a range. */
void kp_regions_remove(struct kp_regions *regions, struct kp_range code);

/* False if memory ran out. */
bool kp_regions_add(struct kp_regions *regions, struct kp_region region);

/* All the regions of one kind, as the kernel listed them. Where `since` is not 0, it is the
 * kernel's word. */
struct kp_region_listing {
	enum kp_region_kind kind;
	kp_region_list *list;
	uint64_t previous, time; /* when the list before it was made, and when this one was */
	bool ends_are_recorded;  /* a record is expected for each region that it lacks */
};

/* Takes in a listing, and reorders its list. False if memory ran out. */
bool kp_regions_update(struct kp_regions *regions, struct kp_region_listing listing);

/* Records were lost before `time`, so those that were awaited may never come. */
void kp_regions_stop_waiting(struct kp_regions *regions, uint64_t time);

/* The region that held an address at a time, or NULL. It is valid until the next change. */
struct kp_region *kp_regions_find(const struct kp_regions *regions, uint64_t address,
				  uint64_t time);

#endif
