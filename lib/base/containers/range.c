#include "base/containers/range.h"

#include "base/macros.h"

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_range *)a)->start, ((const struct kp_range *)b)->start);
}

void kp_ranges_normalise(kp_ranges *ranges)
{
	kp_vec_sort(ranges, by_start);
	size_t kept = 0;
	KP_EACH(range, ranges) {
		if (range->start >= range->end)
			continue;
		struct kp_range *last = kept ? &ranges->items[kept - 1] : NULL;
		if (last && range->start < last->end)
			last->end = KP_MAX(last->end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

const struct kp_range *kp_ranges_find(const kp_ranges *ranges, uint64_t address)
{
	const struct kp_range *range = kp_vec_floor(ranges, start, address);
	return range && address < range->end ? range : NULL;
}
