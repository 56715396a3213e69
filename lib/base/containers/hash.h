/* hash.h - a fast hash of integers. It does not resist deliberate collisions. */
#ifndef KP_BASE_CONTAINERS_HASH_H
#define KP_BASE_CONTAINERS_HASH_H

#include <stdint.h>

/* Folds value into hash, which starts at 0. Every bit of the result is usable. */
static inline uint64_t kp_hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ (hash >> 32);
}

#endif
