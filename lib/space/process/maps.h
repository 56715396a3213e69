/* maps.h - the executable mappings of one process.
 *
 * A child shares its parent's table until either maps something, so a fork costs nothing.
 * NULL is the empty table.
 */
#ifndef KP_SPACE_PROCESS_MAPS_H
#define KP_SPACE_PROCESS_MAPS_H

#include "space/files/mapped_files.h"

struct kp_maps;

struct kp_maps *kp_maps_share(struct kp_maps *maps);
void kp_maps_release(struct kp_maps *maps);

/* Adds a mapping in place of whatever it overlaps, since the kernel reports no unmapping. Takes
 * over its reference to the file. False if memory ran out. */
bool kp_maps_add(struct kp_maps **maps, struct kp_mapping mapping);

/* Returns any mapping that passes a test, or NULL. */
const struct kp_mapping *kp_maps_search(const struct kp_maps *maps,
					bool (*test)(const struct kp_mapping *mapping,
						     const void *context),
					const void *context);

/* Returns the mapping that holds address, valid until the table changes; or NULL. */
const struct kp_mapping *kp_maps_find(struct kp_maps *maps, uint64_t address);

#endif
