/* dense_map.h - a hash map whose entries are stored in one array. Each entry starts with its key.
 *
 * All aggregation uses this map. One lookup finds or appends an entry, and the array can be
 * iterated or sorted without the hash index. Keys are compared as bytes, so they must have no
 * padding. Key and entry sizes are multiples of 8.
 */
#ifndef KP_BASE_CONTAINERS_DENSE_MAP_H
#define KP_BASE_CONTAINERS_DENSE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kp_dense_map {
	void *entries;
	size_t count;
	size_t key_size, entry_size;
	/* 0 if free; else an entry's index + 1, with the top of its hash in the spare high bits. */
	uint32_t *slots;
	size_t slot_count; /* a power of two; the capacity is half as many entries */
};

static inline struct kp_dense_map kp_dense_map_make(size_t key_size, size_t entry_size)
{
	return (struct kp_dense_map){ .key_size = key_size, .entry_size = entry_size };
}

void kp_dense_map_deinit(struct kp_dense_map *map);

static inline void *kp_dense_map_at(const struct kp_dense_map *map, size_t index)
{
	return (char *)map->entries + index * map->entry_size;
}

/* Returns the entry with a key, appending a zeroed entry if there is none. NULL if memory ran out.
 * The next insertion may move the entry. */
void *kp_dense_map_insert(struct kp_dense_map *map, const void *key);

/* Returns the entry with a key, or NULL. */
void *kp_dense_map_find(const struct kp_dense_map *map, const void *key);

/* Empties the map and returns the old count. The entries stay readable until overwritten. */
size_t kp_dense_map_clear(struct kp_dense_map *map);

/* Rebuilds the index in place after keys have changed. An entry whose key duplicates an earlier key
 * is passed to merge() and dropped. merge() may be NULL if all keys differ. */
void kp_dense_map_reindex(struct kp_dense_map *map, void (*merge)(void *into, const void *from));

/* Returns how many entries a map can hold in `bytes` of memory. */
size_t kp_dense_map_fit(size_t entry_size, size_t bytes);

/* A lookup in a large map has two cache misses: the slot and the entry. To overlap the misses of
 * several keys, prefetch every slot, which returns the key's hash; then prefetch every entry; and
 * then insert the keys. */
uint32_t kp_dense_map_prefetch_slot(const struct kp_dense_map *map, const void *key);
void kp_dense_map_prefetch_entry(const struct kp_dense_map *map, uint32_t hash);
void *kp_dense_map_insert_hashed(struct kp_dense_map *map, const void *key, uint32_t hash);

#endif
