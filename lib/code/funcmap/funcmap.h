/* funcmap.h - the function map: which function lies at an address of an image.
 *
 * An image is an ELF file, the vDSO, the kernel or one of its modules. Its map is a sorted list of
 * ranges that never overlap, each with the origin of its bounds. Names with sizes come first, then
 * unwind records, and what is left is disassembled when it is first asked about. Code that cannot
 * be split is a gap, and never part of the function before it. Addresses are link-time addresses.
 */
#ifndef KP_CODE_FUNCMAP_FUNCMAP_H
#define KP_CODE_FUNCMAP_FUNCMAP_H

#include "base/cleanup.h"
#include "base/error.h"
#include "code/elf/image.h"
#include "code/symbols/candidates.h"

struct kp_funcmap;

/* Takes over both arguments whatever the outcome, and leaves them empty. */
struct kp_funcmap *kp_funcmap_create(struct kp_candidates *evidence, struct kp_image *image,
				     struct kp_error *err);
void kp_funcmap_destroy(struct kp_funcmap *map); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_funcmap, kp_funcmap_destroy)

/* Has progress() called now and then with the bytes disassembled so far. */
void kp_funcmap_set_progress(struct kp_funcmap *map,
			     void (*progress)(void *context, uint64_t bytes), void *context);

/* Finds the function or gap at an address; its name lives as long as the map. Padding is a gap, as
 * is code that there was no memory to split. False if the address is not in the image's code. */
bool kp_funcmap_find(struct kp_funcmap *map, uint64_t address, struct kp_function *function);

/* Finds the first function or gap that ends above an address, passing over padding. */
bool kp_funcmap_next(struct kp_funcmap *map, uint64_t address, struct kp_function *function);

/* The nearest names before and after an address, as a profiler without a map would see them.
 * Each returns NULL if there is none; a symbol that has no size may end at its start. */
const struct kp_function *kp_funcmap_name_before(const struct kp_funcmap *map, uint64_t address);
const struct kp_function *kp_funcmap_name_after(const struct kp_funcmap *map, uint64_t address);

const struct kp_image *kp_funcmap_image(const struct kp_funcmap *map);

#endif
