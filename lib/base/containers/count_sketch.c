#include "base/containers/count_sketch.h"

void kp_count_sketch_add(struct kp_count_sketch *sketch, uint64_t hash, uint64_t count)
{
	uint32_t *counter = &sketch->counters[hash % KP_SKETCH_COUNTERS];
	if (__builtin_add_overflow(*counter, count, counter))
		*counter = UINT32_MAX;
}

uint64_t kp_count_sketch_bound(const struct kp_count_sketch *sketch, uint64_t hash)
{
	uint32_t counter = sketch->counters[hash % KP_SKETCH_COUNTERS];
	return counter == UINT32_MAX ? UINT64_MAX : counter;
}

uint64_t kp_count_sketch_threshold(const struct kp_count_sketch *sketch, size_t max_counters)
{
	size_t by_magnitude[32] = { 0 };
	for (size_t i = 0; i < KP_SKETCH_COUNTERS; i++)
		by_magnitude[31 - __builtin_clz(sketch->counters[i] | 1)] +=
			sketch->counters[i] != 0;
	size_t reaching = 0;
	for (unsigned int magnitude = 32; magnitude--;) {
		reaching += by_magnitude[magnitude];
		if (reaching > max_counters)
			return UINT64_C(2) << magnitude;
	}
	return 1;
}
