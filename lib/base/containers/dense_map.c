#include "base/containers/dense_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers/hash.h"

enum {
	FIRST_SLOT_COUNT = 64,
	LOOK_AHEAD = 16,
};

void kp_dense_map_deinit(struct kp_dense_map *set)
{
	free(set->records);
	free(set->slots);
	*set = kp_dense_map_make(set->key_size, set->record_size);
}

static uint64_t word_at(const void *key, size_t offset)
{
	uint64_t word;
	memcpy(&word, (const char *)key + offset, sizeof word);
	return word;
}

static uint32_t hash_of(const struct kp_dense_map *set, const void *key)
{
	uint64_t hash = 0;
	for (size_t at = 0; at < set->key_size; at += sizeof(uint64_t))
		hash = kp_hash_mix(hash, word_at(key, at));
	return (uint32_t)kp_hash_mix(hash, 0);
}

static uint32_t mask_of(const struct kp_dense_map *set)
{
	return (uint32_t)set->slot_count - 1;
}

/* The record of a slot that is not empty. */
static void *record_of(const struct kp_dense_map *set, uint32_t slot)
{
	return kp_dense_map_at(set, (slot & mask_of(set)) - 1);
}

uint32_t kp_dense_map_prefetch_slot(const struct kp_dense_map *set, const void *key)
{
	uint32_t hash = hash_of(set, key);
	if (set->slots)
		__builtin_prefetch(&set->slots[hash & mask_of(set)]);
	return hash;
}

void kp_dense_map_prefetch_record(const struct kp_dense_map *set, uint32_t hash)
{
	uint32_t mask = mask_of(set);
	for (uint32_t at = hash; set->slots && set->slots[at & mask]; at++) {
		if ((set->slots[at & mask] ^ hash) <= mask) {
			const char *record = record_of(set, set->slots[at & mask]);
			__builtin_prefetch(record);
			__builtin_prefetch(record + set->record_size - 1);
			return;
		}
	}
}

static bool same_key(const struct kp_dense_map *set, const void *a, const void *b)
{
	uint64_t differences = 0;
	for (size_t at = 0; at < set->key_size; at += sizeof(uint64_t))
		differences |= word_at(a, at) ^ word_at(b, at);
	return !differences;
}

/* Returns the slot that holds key, or the free one where it belongs. */
static inline uint32_t *probe(const struct kp_dense_map *set, const void *key, uint32_t hash)
{
	uint32_t mask = mask_of(set);
	for (uint32_t at = hash;; at++) {
		uint32_t *slot = &set->slots[at & mask];
		if (!*slot || ((*slot ^ hash) <= mask && same_key(set, record_of(set, *slot), key)))
			return slot;
	}
}

static uint32_t make_slot(const struct kp_dense_map *set, uint32_t hash, size_t index)
{
	return (hash & ~mask_of(set)) | ((uint32_t)index + 1);
}

/* Puts `count` records back into an empty set. With no `merge`, their keys all differ. */
static void refill(struct kp_dense_map *set, size_t count,
		   void (*merge)(void *into, const void *from))
{
	uint32_t hashes[LOOK_AHEAD];
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; i % LOOK_AHEAD == 0 && j < LOOK_AHEAD && i + j < count; j++)
			hashes[j] = kp_dense_map_prefetch_slot(set, kp_dense_map_at(set, i + j));
		const void *record = kp_dense_map_at(set, i);
		uint32_t *slot = probe(set, record, hashes[i % LOOK_AHEAD]);
		if (*slot && merge) {
			merge(record_of(set, *slot), record);
			continue;
		}
		if (set->count != i)
			memcpy(kp_dense_map_at(set, set->count), record, set->record_size);
		*slot = make_slot(set, hashes[i % LOOK_AHEAD], set->count++);
	}
}

static bool grow(struct kp_dense_map *set)
{
	size_t slot_count = set->slot_count ? set->slot_count * 2 : FIRST_SLOT_COUNT;
	if (slot_count > UINT32_MAX)
		return false;
	void *records = reallocarray(set->records, slot_count / 2, set->record_size);
	if (!records)
		return false;
	set->records = records;
	uint32_t *slots = reallocarray(set->slots, slot_count, sizeof *slots);
	if (!slots)
		return false;
	set->slots = slots;
	set->slot_count = slot_count;
	refill(set, kp_dense_map_clear(set), NULL);
	return true;
}

void *kp_dense_map_insert_hashed(struct kp_dense_map *set, const void *key, uint32_t hash)
{
	uint32_t *slot = set->slots ? probe(set, key, hash) : NULL;
	if (slot && *slot)
		return record_of(set, *slot);

	if (!slot || set->count == set->slot_count / 2) {
		if (!grow(set))
			return NULL;
		slot = probe(set, key, hash);
	}
	char *record = kp_dense_map_at(set, set->count);
	memcpy(record, key, set->key_size);
	memset(record + set->key_size, 0, set->record_size - set->key_size);
	*slot = make_slot(set, hash, set->count++);
	return record;
}

void *kp_dense_map_insert(struct kp_dense_map *set, const void *key)
{
	return kp_dense_map_insert_hashed(set, key, hash_of(set, key));
}

void *kp_dense_map_find(const struct kp_dense_map *set, const void *key)
{
	uint32_t slot = set->slots ? *probe(set, key, hash_of(set, key)) : 0;
	return slot ? record_of(set, slot) : NULL;
}

size_t kp_dense_map_clear(struct kp_dense_map *set)
{
	size_t count = set->count;
	if (set->slots)
		memset(set->slots, 0, set->slot_count * sizeof *set->slots);
	set->count = 0;
	return count;
}

void kp_dense_map_reindex(struct kp_dense_map *set, void (*merge)(void *into, const void *from))
{
	refill(set, kp_dense_map_clear(set), merge);
}

size_t kp_dense_map_fit(size_t record_size, size_t bytes)
{
	size_t bytes_each = record_size + 2 * sizeof(uint32_t);
	size_t count = FIRST_SLOT_COUNT / 2;
	while (count * 2 <= bytes / bytes_each && count < UINT32_MAX / 8)
		count *= 2;
	return count;
}
