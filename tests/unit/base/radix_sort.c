#include "unit.h"

#include "base/containers/hash.h"
#include "base/containers/vec.h"

struct item {
	uint64_t tie_break, key;
};

static int compare(const void *first, const void *second)
{
	const struct item *a = first;
	const struct item *b = second;
	return KP_COMPARE(a->key, b->key) ?: KP_COMPARE(a->tie_break, b->tie_break);
}

TEST(sorting_on_a_field_agrees_with_qsort)
{
	for (unsigned int bits = 1; bits <= 64; bits += 9) {
		KP_AUTO_VEC KP_VEC(struct item) fast = { 0 };
		KP_AUTO_VEC KP_VEC(struct item) plain = { 0 };
		for (uint64_t i = 0; i < 5000; i++) {
			struct item item = { kp_hash_mix(1, i),
					     kp_hash_mix(bits, i) >> (64 - bits) };
			require(kp_vec_push(&fast, item) && kp_vec_push(&plain, item));
		}
		kp_vec_sort_on(&fast, key, compare);
		kp_vec_sort(&plain, compare);
		assert_memory_equal(fast.items, plain.items, fast.count * sizeof *fast.items);
	}
}

RUN_TESTS(cmocka_unit_test(sorting_on_a_field_agrees_with_qsort))
