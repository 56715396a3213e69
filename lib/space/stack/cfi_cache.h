/* cfi_cache.h - cache the unwind rules of each address that has been on a stack.
 *
 * Finding a row means running a CFI program, which is too slow to do for every frame. A module's
 * FDE table (code/unwind/fde_table.h) is built when its first row is needed.
 */
#ifndef KP_SPACE_STACK_CFI_CACHE_H
#define KP_SPACE_STACK_CFI_CACHE_H

#include "code/unwind/fde_table.h"
#include "code/unwind/step.h"
#include "space/files/mapped_files.h"

struct kp_cfi_cache;

struct kp_cfi_row {
	struct kp_frame_info info;
	struct kp_cfi_rule_list list; /* valid until the next call */
};

/* The files must outlive the cache. NULL if memory ran out. */
struct kp_cfi_cache *kp_cfi_cache_create(struct kp_mapped_files *files);
void kp_cfi_cache_destroy(struct kp_cfi_cache *cache); /* accepts NULL */

/* Finds the row for the program counter of `state`, which is at `offset` in the module's file.
 * False if the file is unreadable or for another architecture, or memory ran out. */
bool kp_cfi_cache_find(struct kp_cfi_cache *cache, uint32_t module, uint64_t offset,
		       const struct kp_frame_state *state, struct kp_cfi_row *row);

#endif
