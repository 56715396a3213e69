/* idmap.h - a hash map from 64-bit ids to values of one size.
 *
 * A value keeps its address until it is removed.
 */
#ifndef KP_BASE_CONTAINERS_IDMAP_H
#define KP_BASE_CONTAINERS_IDMAP_H

#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct kp_idmap;

/* Returns NULL if memory ran out. */
struct kp_idmap *kp_idmap_create(size_t value_size);
void kp_idmap_destroy(struct kp_idmap *map); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_idmap, kp_idmap_destroy)

/* Returns the value of id, or NULL. */
void *kp_idmap_find(const struct kp_idmap *map, uint64_t id);

/* Returns the value of id, adding a zeroed one if there was none; NULL if memory ran out. */
void *kp_idmap_insert(struct kp_idmap *map, uint64_t id);

void kp_idmap_remove(struct kp_idmap *map, uint64_t id); /* accepts an absent id */

/* Calls visit() on each value, in no particular order. visit() must not insert or remove. */
void kp_idmap_each(struct kp_idmap *map, void (*visit)(void *value, void *context), void *context);

#endif
