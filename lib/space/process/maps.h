/* maps.h - the executable mappings of one process.
 *
 * The table is reference-counted and copied on write, so a fork costs nothing. NULL is the empty
 * table.
 */
#ifndef KP_SPACE_PROCESS_MAPS_H
#define KP_SPACE_PROCESS_MAPS_H

#include "space/files/mapped_files.h"

struct kp_maps;

struct kp_maps *kp_maps_share(struct kp_maps *maps);
void kp_maps_release(struct kp_maps *maps);

/* Adds a mapping, and takes over its reference to the file. It replaces whatever it overlaps,
 * because the kernel does not report munmap. False if memory ran out. */
bool kp_maps_add(struct kp_maps **maps, struct kp_mapping mapping);

/* Calls visit() on each mapping, in order of address. It must not change the table. */
typedef void kp_mapping_visitor(const struct kp_mapping *mapping, void *context);
void kp_maps_each(const struct kp_maps *maps, kp_mapping_visitor *visit, void *context);

/* The end of the highest mapping, or 0. */
uint64_t kp_maps_end(const struct kp_maps *maps);

/* Returns the mapping that contains an address, valid until the table changes; or NULL. */
const struct kp_mapping *kp_maps_find(struct kp_maps *maps, uint64_t address);

#endif
