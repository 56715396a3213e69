/* inlined_scopes.h - find the inlined call that contains an address, in one compilation unit.
 *
 * libdw's dwarf_getscopes() walks the unit for each address, and misses nested functions such as
 * lambdas. This module walks the unit once.
 */
#ifndef KP_CODE_DEBUGINFO_INLINED_SCOPES_H
#define KP_CODE_DEBUGINFO_INLINED_SCOPES_H

#include "code/debuginfo/split_unit.h"

#define KP_NO_SCOPE UINT32_MAX

/* One DW_TAG_inlined_subroutine. */
struct kp_inlined_scope {
	Dwarf_Die die;
	uint32_t outer; /* the index of the enclosing scope, which is lower; or KP_NO_SCOPE */

	/* A cache for linetable.c: the inlined function's name, and the line id of the call. */
	const char *name;
	uint32_t call;
};

struct kp_inlined_scopes {
	const struct kp_split_unit *split; /* that has the DIEs, or NULL */
	KP_VEC(struct kp_inlined_scope) list;
	KP_VEC(struct kp_inlined_range {
		struct kp_range code;
		uint32_t scope;
		uint32_t overlapped; /* the last earlier range that overlaps it, or KP_NO_SCOPE */
	}) ranges;                   /* by start */

	/* A linker moves discarded functions to address 0, where their line rows mix with those of
	 * real code. This is the end of the longest discarded function. */
	uint64_t discarded_end;
};

/* Reads `split` in place of the unit, unless it is NULL. False if memory ran out. A damaged unit
 * yields the scopes that could be read. */
bool kp_inlined_scopes_init(struct kp_inlined_scopes *scopes, Dwarf_Die *unit,
			    struct kp_split_unit *split);
void kp_inlined_scopes_deinit(struct kp_inlined_scopes *scopes); /* accepts zeroed scopes */

/* Returns the index of the innermost scope at an address, or KP_NO_SCOPE. */
uint32_t kp_inlined_scopes_find(const struct kp_inlined_scopes *scopes, uint64_t address);

#endif
