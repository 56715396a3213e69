#include "base/containers/vec.h"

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
	/* This compiles without a branch, which would be mispredicted half the time. */
	size_t low = 0;
	for (size_t left = count; left; left /= 2) {
		uint64_t found;
		memcpy(&found, (const char *)items + (low + left / 2) * item_size + key_offset,
		       sizeof found);
		low += (left - left / 2) & -(size_t)(found <= key);
	}
	return low;
}

/* The radix sort. An image may have hundreds of thousands of symbols, and qsort() would take most
 * of the time of loading it. */
enum {
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
	MIN_RADIX_COUNT = 256,
};

struct tag {
	uint64_t key;
	size_t index;
};

static void distribute(const struct tag *from, struct tag *to, size_t count, unsigned int shift)
{
	size_t next[DIGIT_VALUES] = { 0 };
	for (size_t i = 0; i < count; i++)
		next[(from[i].key >> shift) % DIGIT_VALUES]++;
	for (size_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].key >> shift) % DIGIT_VALUES]++] = from[i];
}

/* `tags` has `count` tags and then as much scratch space. Returns the half that is sorted. */
static struct tag *sort_tags(struct tag *tags, size_t count)
{
	uint64_t varying = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= tags[i].key ^ tags[0].key;
		sorted &= tags[i - 1].key <= tags[i].key;
	}
	struct tag *spare = tags + count;
	for (unsigned int shift = 0; !sorted && shift < 64 && varying >> shift;
	     shift += DIGIT_BITS) {
		struct tag *filled = spare;
		distribute(tags, filled, count, shift);
		spare = tags;
		tags = filled;
	}
	return tags;
}

/* Follows each cycle of the permutation, so that every item moves once. */
static void permute(char *items, size_t size, struct tag *order, size_t count, char *temporary)
{
	for (size_t first = 0; first < count; first++) {
		if (order[first].index == first)
			continue;
		memcpy(temporary, items + first * size, size);
		for (size_t at = first, from; (from = order[at].index) != at; at = from) {
			memcpy(items + at * size, from == first ? temporary : items + from * size,
			       size);
			order[at].index = at;
		}
	}
}

void kp_radix_sort(void *items, size_t count, size_t item_size, size_t key_offset,
		   int (*compare)(const void *, const void *))
{
	KP_AUTO_FREE struct tag *tags =
		count < MIN_RADIX_COUNT ? NULL : reallocarray(NULL, count, 2 * sizeof *tags);
	KP_AUTO_FREE char *temporary = tags ? malloc(item_size) : NULL;
	if (!temporary) {
		if (count)
			qsort(items, count, item_size, compare);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		tags[i].index = i;
		memcpy(&tags[i].key, (char *)items + i * item_size + key_offset,
		       sizeof tags[i].key);
	}
	struct tag *order = sort_tags(tags, count);
	permute(items, item_size, order, count, temporary);

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && order[end].key == order[first].key)
			end++;
		if (end - first > 1)
			qsort((char *)items + first * item_size, end - first, item_size, compare);
	}
}
