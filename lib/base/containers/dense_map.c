#include "base/containers/dense_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers/hash.h"

enum {
	MIN_SLOTS = 64,
	PREFETCH_BATCH = 16,
};

void kp_dense_map_deinit(struct kp_dense_map *map)
{
	free(map->entries);
	free(map->slots);
	*map = kp_dense_map_make(map->key_size, map->entry_size);
}

static uint64_t word_at(const void *key, size_t offset)
{
	uint64_t word;
	memcpy(&word, (const char *)key + offset, sizeof word);
	return word;
}

static uint32_t hash_of(const struct kp_dense_map *map, const void *key)
{
	uint64_t hash = 0;
	for (size_t at = 0; at < map->key_size; at += sizeof(uint64_t))
		hash = kp_hash_mix(hash, word_at(key, at));
	return (uint32_t)kp_hash_mix(hash, 0);
}

static uint32_t mask_of(const struct kp_dense_map *map)
{
	return (uint32_t)map->slot_count - 1;
}

/* The slot must not be free. */
static void *entry_of(const struct kp_dense_map *map, uint32_t slot)
{
	return kp_dense_map_at(map, (slot & mask_of(map)) - 1);
}

uint32_t kp_dense_map_prefetch_slot(const struct kp_dense_map *map, const void *key)
{
	uint32_t hash = hash_of(map, key);
	if (map->slots)
		__builtin_prefetch(&map->slots[hash & mask_of(map)]);
	return hash;
}

void kp_dense_map_prefetch_entry(const struct kp_dense_map *map, uint32_t hash)
{
	uint32_t mask = mask_of(map);
	for (uint32_t at = hash; map->slots && map->slots[at & mask]; at++) {
		if ((map->slots[at & mask] ^ hash) <= mask) {
			const char *entry = entry_of(map, map->slots[at & mask]);
			__builtin_prefetch(entry);
			__builtin_prefetch(entry + map->entry_size - 1);
			return;
		}
	}
}

static bool same_key(const struct kp_dense_map *map, const void *a, const void *b)
{
	uint64_t differences = 0;
	for (size_t at = 0; at < map->key_size; at += sizeof(uint64_t))
		differences |= word_at(a, at) ^ word_at(b, at);
	return !differences;
}

/* Returns the slot that holds the key, or the free slot where it belongs. */
static inline uint32_t *find_slot(const struct kp_dense_map *map, const void *key, uint32_t hash)
{
	uint32_t mask = mask_of(map);
	for (uint32_t at = hash;; at++) {
		uint32_t *slot = &map->slots[at & mask];
		if (!*slot || ((*slot ^ hash) <= mask && same_key(map, entry_of(map, *slot), key)))
			return slot;
	}
}

static uint32_t make_slot(const struct kp_dense_map *map, uint32_t hash, size_t index)
{
	return (hash & ~mask_of(map)) | ((uint32_t)index + 1);
}

/* Indexes the first `count` entries of a cleared map. Without `merge`, all keys must differ. */
static void refill(struct kp_dense_map *map, size_t count,
		   void (*merge)(void *into, const void *from))
{
	uint32_t hashes[PREFETCH_BATCH];
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; i % PREFETCH_BATCH == 0 && j < PREFETCH_BATCH && i + j < count;
		     j++)
			hashes[j] = kp_dense_map_prefetch_slot(map, kp_dense_map_at(map, i + j));
		const void *entry = kp_dense_map_at(map, i);
		uint32_t *slot = find_slot(map, entry, hashes[i % PREFETCH_BATCH]);
		if (*slot && merge) {
			merge(entry_of(map, *slot), entry);
			continue;
		}
		if (map->count != i)
			memcpy(kp_dense_map_at(map, map->count), entry, map->entry_size);
		*slot = make_slot(map, hashes[i % PREFETCH_BATCH], map->count++);
	}
}

static bool grow(struct kp_dense_map *map)
{
	size_t slot_count = map->slot_count ? map->slot_count * 2 : MIN_SLOTS;
	if (slot_count > UINT32_MAX)
		return false;
	void *entries = reallocarray(map->entries, slot_count / 2, map->entry_size);
	if (!entries)
		return false;
	map->entries = entries;
	uint32_t *slots = reallocarray(map->slots, slot_count, sizeof *slots);
	if (!slots)
		return false;
	map->slots = slots;
	map->slot_count = slot_count;
	refill(map, kp_dense_map_clear(map), NULL);
	return true;
}

void *kp_dense_map_insert_hashed(struct kp_dense_map *map, const void *key, uint32_t hash)
{
	uint32_t *slot = map->slots ? find_slot(map, key, hash) : NULL;
	if (slot && *slot)
		return entry_of(map, *slot);

	if (!slot || map->count == map->slot_count / 2) {
		if (!grow(map))
			return NULL;
		slot = find_slot(map, key, hash);
	}
	char *entry = kp_dense_map_at(map, map->count);
	memcpy(entry, key, map->key_size);
	memset(entry + map->key_size, 0, map->entry_size - map->key_size);
	*slot = make_slot(map, hash, map->count++);
	return entry;
}

void *kp_dense_map_insert(struct kp_dense_map *map, const void *key)
{
	return kp_dense_map_insert_hashed(map, key, hash_of(map, key));
}

void *kp_dense_map_find(const struct kp_dense_map *map, const void *key)
{
	uint32_t slot = map->slots ? *find_slot(map, key, hash_of(map, key)) : 0;
	return slot ? entry_of(map, slot) : NULL;
}

size_t kp_dense_map_clear(struct kp_dense_map *map)
{
	size_t count = map->count;
	if (map->slots)
		memset(map->slots, 0, map->slot_count * sizeof *map->slots);
	map->count = 0;
	return count;
}

void kp_dense_map_reindex(struct kp_dense_map *map, void (*merge)(void *into, const void *from))
{
	refill(map, kp_dense_map_clear(map), merge);
}

size_t kp_dense_map_fit(size_t entry_size, size_t bytes)
{
	size_t bytes_each = entry_size + 2 * sizeof(uint32_t);
	size_t count = MIN_SLOTS / 2;
	while (count * 2 <= bytes / bytes_each && count < UINT32_MAX / 8)
		count *= 2;
	return count;
}
