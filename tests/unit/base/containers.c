/* The hash tables and the search agree with plain arrays. */
#include "unit.h"

#include "base/containers/dense_map.h"
#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/containers/vec.h"

enum {
	KEYS = 3000,
	STEPS = 100000,
};

static uint64_t random_for(uint64_t step)
{
	return kp_hash_mix(kp_hash_mix(1, step), 0);
}

TEST(an_idmap_keeps_its_values_in_place_through_removals)
{
	static uint64_t *addresses[KEYS];
	struct kp_idmap *map = kp_idmap_create(sizeof(uint64_t));
	require(map);
	for (uint64_t step = 0; step < STEPS; step++) {
		uint64_t id = random_for(step) % KEYS;
		assert_ptr_equal(kp_idmap_find(map, id), addresses[id]);
		if (random_for(step) >> 63) {
			kp_idmap_remove(map, id);
			addresses[id] = NULL;
			continue;
		}
		uint64_t *value = kp_idmap_insert(map, id);
		require(value);
		assert_int_equal(*value, addresses[id] ? id + 1 : 0);
		*value = id + 1;
		addresses[id] = value;
	}
	kp_idmap_destroy(map);
}

struct count {
	uint64_t key, times;
};

static void add_times(void *into, const void *from)
{
	((struct count *)into)->times += ((const struct count *)from)->times;
}

TEST(a_dense_map_counts_keys_and_merges_equal_keys)
{
	static uint64_t times[KEYS];
	KP_AUTO(kp_dense_map_deinit)
	struct kp_dense_map map = kp_dense_map_make(sizeof(uint64_t), sizeof(struct count));
	for (uint64_t step = 0; step < STEPS; step++) {
		uint64_t key = random_for(step) % KEYS;
		uint32_t hash = kp_dense_map_prefetch_slot(&map, &key);
		kp_dense_map_prefetch_entry(&map, hash);
		struct count *count = step % 2 ? kp_dense_map_insert_hashed(&map, &key, hash)
					       : kp_dense_map_insert(&map, &key);
		require(count);
		assert_int_equal(count->times++, times[key]++);
	}
	for (size_t i = 0; i < map.count; i++)
		((struct count *)kp_dense_map_at(&map, i))->key /= 2;
	kp_dense_map_reindex(&map, add_times);
	for (uint64_t key = 0; key < KEYS / 2; key++) {
		const struct count *count = kp_dense_map_insert(&map, &key);
		require(count);
		assert_int_equal(count->times, times[2 * key] + times[2 * key + 1]);
	}
	assert_int_equal(map.count, KEYS / 2);
}

TEST(a_rank_counts_the_keys_that_are_no_greater)
{
	static const uint64_t keys[] = { 1, 1, 2, 4, 4, 4, 5, 7, 9, 9, 10 };
	for (size_t count = 0; count <= KP_COUNT(keys); count++) {
		for (uint64_t key = 0, rank = 0; key < 12; key++) {
			while (rank < count && keys[rank] <= key)
				rank++;
			assert_int_equal(kp_rank(keys, count, sizeof *keys, 0, key), rank);
		}
	}
}

RUN_TESTS(cmocka_unit_test(an_idmap_keeps_its_values_in_place_through_removals),
	  cmocka_unit_test(a_dense_map_counts_keys_and_merges_equal_keys),
	  cmocka_unit_test(a_rank_counts_the_keys_that_are_no_greater))
