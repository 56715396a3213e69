/* Every sample is looked up in several of these. Libiberty's table would spend a division and two
 * indirect calls on each, so this is open addressing with the ids in the slots. */
#include "base/containers/idmap.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/containers/hash.h"

enum {
	FIRST_SLOT_COUNT = 8
};

struct slot {
	uint64_t id;
	void *value; /* NULL if the slot is free */
};

struct kp_idmap {
	struct slot *slots; /* at most half are taken */
	size_t mask, count;
	size_t value_size;
};

struct kp_idmap *kp_idmap_create(size_t value_size)
{
	struct kp_idmap *map = malloc(sizeof *map);
	struct slot *slots = map ? calloc(FIRST_SLOT_COUNT, sizeof *slots) : NULL;
	if (!slots) {
		free(map);
		return NULL;
	}
	*map = (struct kp_idmap){ slots, FIRST_SLOT_COUNT - 1, 0, value_size ?: 1 };
	return map;
}

void kp_idmap_destroy(struct kp_idmap *map)
{
	if (!map)
		return;
	for (size_t i = 0; i <= map->mask; i++)
		free(map->slots[i].value);
	free(map->slots);
	free(map);
}

static size_t home_of(const struct kp_idmap *map, uint64_t id)
{
	return kp_hash_mix(kp_hash_mix(0, id), 0) & map->mask;
}

/* Returns the slot that holds id, or the free one where it belongs. */
static struct slot *probe(const struct kp_idmap *map, uint64_t id)
{
	size_t at = home_of(map, id);
	while (map->slots[at].value && map->slots[at].id != id)
		at = (at + 1) & map->mask;
	return &map->slots[at];
}

void *kp_idmap_find(const struct kp_idmap *map, uint64_t id)
{
	return probe(map, id)->value;
}

static bool grow(struct kp_idmap *map)
{
	struct kp_idmap old = *map;
	struct slot *slots = calloc(old.mask + 1, 2 * sizeof *slots);
	if (!slots)
		return false;
	map->slots = slots;
	map->mask = 2 * old.mask + 1;
	for (size_t i = 0; i <= old.mask; i++) {
		if (old.slots[i].value)
			*probe(map, old.slots[i].id) = old.slots[i];
	}
	free(old.slots);
	return true;
}

void *kp_idmap_insert(struct kp_idmap *map, uint64_t id)
{
	void *value = kp_idmap_find(map, id);
	if (value || (map->count > map->mask / 2 && !grow(map)))
		return value;
	struct slot *slot = probe(map, id);
	*slot = (struct slot){ id, calloc(1, map->value_size) };
	map->count += slot->value != NULL;
	return slot->value;
}

void kp_idmap_remove(struct kp_idmap *map, uint64_t id)
{
	size_t hole = (size_t)(probe(map, id) - map->slots);
	if (!map->slots[hole].value)
		return;
	free(map->slots[hole].value);
	map->count--;
	/* Whatever had to step over the hole on its way from home moves back into it. */
	for (size_t at = hole; map->slots[at = (at + 1) & map->mask].value;) {
		size_t from_home = (at - home_of(map, map->slots[at].id)) & map->mask;
		if (from_home >= ((at - hole) & map->mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
}

void kp_idmap_each(struct kp_idmap *map, void (*visit)(void *value, void *context), void *context)
{
	for (size_t i = 0; i <= map->mask; i++) {
		if (map->slots[i].value)
			visit(map->slots[i].value, context);
	}
}
