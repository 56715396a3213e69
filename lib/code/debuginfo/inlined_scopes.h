/* inlined_scopes.h - which inlined call each address of one compilation unit is in.
 *
 * libdw's own search walks the unit for each address, and misses functions that are nested in
 * others, as lambdas are. This walks it once.
 */
#ifndef KP_CODE_DEBUGINFO_INLINED_SCOPES_H
#define KP_CODE_DEBUGINFO_INLINED_SCOPES_H

#include "code/debuginfo/dwarf.h"

#define KP_NO_SCOPE UINT32_MAX

/* One inlined call. */
struct kp_inlined_scope {
	Dwarf_Die entry;
	uint32_t outer; /* the call that it was inlined into: an earlier one, or KP_NO_SCOPE */

	/* For the caller to keep what it has worked out. */
	const char *name;
	uint32_t call;
};

struct kp_inlined_scopes {
	KP_VEC(struct kp_inlined_scope) list;
	KP_VEC(struct kp_inlined_range {
		struct kp_range code;
		uint32_t scope;
		uint32_t under; /* the last run before it that reaches into it, or KP_NO_SCOPE */
	}) runs;                /* by start */

	/* A linker moves the functions that it discards to address 0, where their lines lie among
	 * those of any real code. This is where the longest ends. */
	uint64_t discarded_end;
};

/* False if memory ran out. A damaged unit gives what could be read of it. */
bool kp_inlined_scopes_init(struct kp_inlined_scopes *scopes, Dwarf_Die *unit);
void kp_inlined_scopes_deinit(struct kp_inlined_scopes *scopes); /* accepts zeroed scopes */

/* The innermost at an address, or KP_NO_SCOPE. */
uint32_t kp_inlined_scopes_find(const struct kp_inlined_scopes *scopes, uint64_t address);

#endif
