/* range.h - half-open ranges of addresses. */
#ifndef KP_BASE_CONTAINERS_RANGE_H
#define KP_BASE_CONTAINERS_RANGE_H

#include "base/containers/vec.h"

struct kp_range {
	uint64_t start, end; /* end is one past the last byte */
};

typedef KP_VEC(struct kp_range) kp_ranges;

static inline bool kp_range_has(struct kp_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* Sorts the ranges, drops empty ranges and joins overlaps. Adjacent ranges stay separate. */
void kp_ranges_normalise(kp_ranges *ranges);

/* Returns the range that contains an address, or NULL. The ranges must be normalised. */
const struct kp_range *kp_ranges_find(const kp_ranges *ranges, uint64_t address);

#endif
