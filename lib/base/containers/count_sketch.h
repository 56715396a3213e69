/* count_sketch.h - upper bounds for the counts of any number of keys, in 8 MiB.
 *
 * Keys are known only by their hashes, and keys whose hashes collide share a counter.
 */
#ifndef KP_BASE_CONTAINERS_COUNT_SKETCH_H
#define KP_BASE_CONTAINERS_COUNT_SKETCH_H

#include <stddef.h>
#include <stdint.h>

enum {
	KP_SKETCH_COUNTERS = 1 << 21
};

/* A zeroed sketch is empty. */
struct kp_count_sketch {
	uint32_t counters[KP_SKETCH_COUNTERS]; /* each stops at UINT32_MAX */
};

void kp_count_sketch_add(struct kp_count_sketch *sketch, uint64_t hash, uint64_t count);

/* At least the count of the key. */
uint64_t kp_count_sketch_bound(const struct kp_count_sketch *sketch, uint64_t hash);

/* The lowest power of two that at most `max_counters` counters reach. */
uint64_t kp_count_sketch_threshold(const struct kp_count_sketch *sketch, size_t max_counters);

#endif
