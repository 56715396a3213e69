#include "base/containers/vec.h"

#include <string.h>

#include "base/macros.h"

bool kp_vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra,
		 size_t item_size)
{
	size_t needed;
	if (__builtin_add_overflow(count, extra, &needed))
		return false;
	size_t grown = KP_MAX(needed, *capacity + *capacity / 2 + 8);

	void *items;
	memcpy(&items, items_pointer, sizeof items);
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof items);
	*capacity = grown;
	return true;
}

size_t kp_rank(const void *items, size_t count, size_t item_size, size_t key_offset, uint64_t key)
{
	/* This form compiles without a branch, which would be guessed wrong half the time. */
	size_t low = 0;
	for (size_t left = count; left; left /= 2) {
		uint64_t found;
		memcpy(&found, (const char *)items + (low + left / 2) * item_size + key_offset,
		       sizeof found);
		low += (left - left / 2) & -(size_t)(found <= key);
	}
	return low;
}
