/* funcmap.h - the function map: which function is at an address of an image.
 *
 * An image is an ELF file, the vDSO, the kernel or a kernel module. Its map is a sorted list of
 * ranges that never overlap. Symbols with sizes take precedence, then FDEs. The code between them
 * is in gaps, and the finder splits a piece of a gap when it is first looked up. Code that cannot
 * be split stays a gap; it is never added to the preceding function. Addresses are link-time
 * addresses.
 */
#ifndef KP_CODE_FUNCMAP_FUNCMAP_H
#define KP_CODE_FUNCMAP_FUNCMAP_H

#include "base/cleanup.h"
#include "base/error.h"
#include "code/finder/xrefs.h"
#include "code/symbols/candidates.h"

struct kp_funcmap;

/* Takes ownership of the candidates and the image, even on failure, and zeroes both. */
struct kp_funcmap *kp_funcmap_create(struct kp_candidates *candidates, struct kp_image *image,
				     struct kp_error *err);
void kp_funcmap_destroy(struct kp_funcmap *map); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_funcmap, kp_funcmap_destroy)

/* progress() is called periodically with the total bytes disassembled. */
void kp_funcmap_set_progress(struct kp_funcmap *map,
			     void (*progress)(void *context, uint64_t bytes), void *context);

/* Finds the function or gap at an address; the name lives as long as the map. Padding is a gap, and
 * so is code that could not be split for lack of memory. False outside the image's code. */
bool kp_funcmap_find(struct kp_funcmap *map, uint64_t address, struct kp_function *function);

/* Finds the first function or gap that ends above an address, skipping padding. */
bool kp_funcmap_next(struct kp_funcmap *map, uint64_t address, struct kp_function *function);

/* Replaces the aliases of a function from the map with those of kp_aliases_classify(), which live
 * as long as the map. This demangles, so call it only in the worker. False if memory ran out. */
bool kp_funcmap_classify(struct kp_funcmap *map, struct kp_function *function);

/* Return the nearest named functions before and after an address, as a profiler that uses only
 * symbols would see them; or NULL. A symbol with no size may have end == start. */
const struct kp_function *kp_funcmap_name_before(const struct kp_funcmap *map, uint64_t address);
const struct kp_function *kp_funcmap_name_after(const struct kp_funcmap *map, uint64_t address);

/* kp_xref_index_find(), for an image that can be disassembled. */
bool kp_funcmap_xrefs(struct kp_funcmap *map, struct kp_range targets, kp_xrefs *found);

const struct kp_image *kp_funcmap_image(const struct kp_funcmap *map);

#endif
