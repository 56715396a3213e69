/* range.h - a run of addresses. */
#ifndef KP_BASE_CONTAINERS_RANGE_H
#define KP_BASE_CONTAINERS_RANGE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/containers/vec.h"

struct kp_range {
	uint64_t start, end; /* end is one past the last byte */
};

typedef KP_VEC(struct kp_range) kp_ranges;

static inline bool kp_range_has(struct kp_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* Sorts ranges, drops empty ones and joins those that overlap. Neighbours that touch stay apart. */
void kp_ranges_normalise(kp_ranges *ranges);

/* In normalised ranges, the one that holds address; or NULL. */
const struct kp_range *kp_ranges_find(const kp_ranges *ranges, uint64_t address);

#endif
