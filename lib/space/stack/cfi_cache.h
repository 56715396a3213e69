/* cfi_cache.h - cache the unwind rules of each address that has been on a stack.
 *
 * Finding a row means running a CFI program or following the code, which is too slow to do for
 * every frame. A module's FDE table (code/unwind/fde_table.h) is built when its first row is
 * needed, and its .debug_frame is read at the first address that .eh_frame does not cover.
 */
#ifndef KP_SPACE_STACK_CFI_CACHE_H
#define KP_SPACE_STACK_CFI_CACHE_H

#include "code/flow/reach.h"
#include "code/unwind/frame_rules.h"
#include "code/unwind/step.h"
#include "space/files/mapped_files.h"
#include "space/stack/generated_code.h"

struct kp_cfi_cache;

struct kp_cfi_row {
	struct kp_frame_info info;
	enum kp_finding finding;
	struct kp_cfi_rule_list list; /* valid until kp_cfi_cache_version() changes */
};

/* The arguments must outlive the cache. NULL if memory ran out. */
struct kp_cfi_cache *kp_cfi_cache_create(struct kp_mapped_files *files,
					 const struct kp_catalog *catalog,
					 struct kp_debug_search *search);
void kp_cfi_cache_destroy(struct kp_cfi_cache *cache); /* accepts NULL */

/* False if the module's file is unreadable or not for `abi`, or memory ran out. */
bool kp_cfi_cache_find(struct kp_cfi_cache *cache, uint32_t module, const struct kp_abi *abi,
		       struct kp_rules_query query, struct kp_cfi_row *row);

/* The same for JIT code, whose rows expire because the code may be replaced. False for a recording,
 * or if the process cannot be read. */
bool kp_cfi_cache_find_generated(struct kp_cfi_cache *cache, const struct kp_generated_code *code,
				 struct kp_cfi_row *row);

/* Finding a row may change the version. */
uint64_t kp_cfi_cache_version(const struct kp_cfi_cache *cache);

/* Where the call of a row that has been found can lead. Valid until the next call; NULL if memory
 * ran out. */
const struct kp_reach *kp_cfi_cache_reach(struct kp_cfi_cache *cache, uint32_t module,
					  const struct kp_call_site *call);

#endif
