/* dense_map.h - an array of records, indexed by the key that each begins with.
 *
 * This is the structure behind every aggregation: one probe finds or appends a record, and the
 * records stay dense, to be walked or sorted without the index. Keys are compared as bytes, so
 * they must have no padding. Key and record sizes are multiples of 8.
 */
#ifndef KP_BASE_CONTAINERS_DENSE_MAP_H
#define KP_BASE_CONTAINERS_DENSE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kp_dense_map {
	void *records;
	size_t count;
	size_t key_size, record_size;
	/* Each is 0, or a record's index plus one, under as much of its hash as there is room for.
	 */
	uint32_t *slots;
	size_t slot_count; /* a power of two; there is room for half as many records */
};

static inline struct kp_dense_map kp_dense_map_make(size_t key_size, size_t record_size)
{
	return (struct kp_dense_map){ .key_size = key_size, .record_size = record_size };
}

void kp_dense_map_deinit(struct kp_dense_map *set);

static inline void *kp_dense_map_at(const struct kp_dense_map *set, size_t index)
{
	return (char *)set->records + index * set->record_size;
}

/* Returns the record with this key, appending one that is otherwise zero if there was none;
 * NULL if memory ran out. The record may move at the next call. */
void *kp_dense_map_insert(struct kp_dense_map *set, const void *key);

/* The same, but gives NULL if there is none. */
void *kp_dense_map_find(const struct kp_dense_map *set, const void *key);

/* Empties the set, and returns how many records it had. They stay in place until written over. */
size_t kp_dense_map_clear(struct kp_dense_map *set);

/* Rebuilds the index, in place, after keys were changed. A record whose key now repeats an
 * earlier one is passed to merge(), and dropped. */
void kp_dense_map_reindex(struct kp_dense_map *set, void (*merge)(void *into, const void *from));

/* The most records that a set can hold in `bytes` of memory. */
size_t kp_dense_map_fit(size_t record_size, size_t bytes);

/* A large set is slow because it waits for memory, first for a slot and then for a record. Whoever
 * has several keys can have those waits overlap: pass each key to kp_dense_map_prefetch_slot(),
 * then each hash to kp_dense_map_prefetch_record(), and only then insert them. */
uint32_t kp_dense_map_prefetch_slot(const struct kp_dense_map *set,
				    const void *key); /* gives its hash */
void kp_dense_map_prefetch_record(const struct kp_dense_map *set, uint32_t hash);
void *kp_dense_map_insert_hashed(struct kp_dense_map *set, const void *key, uint32_t hash);

#endif
