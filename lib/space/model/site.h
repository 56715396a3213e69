/* site.h - a place in the code: where a hit fell, or where a call on its stack was made. */
#ifndef KP_SPACE_MODEL_SITE_H
#define KP_SPACE_MODEL_SITE_H

#include "base/containers/vec.h"

/* The address of a site that has given it up, to save memory. */
#define KP_ANY_ADDRESS UINT64_MAX

/* That of a site in a part of a file that no segment covers. */
#define KP_NO_ADDRESS (UINT64_MAX - 1)

/* Why a stack could not be followed further. It is the address of the site in the module [cut], and
 * so is part of the saved format. */
enum kp_truncation {
	KP_NOT_TRUNCATED,
	KP_TRUNCATED_DEEP,       /* it goes on beyond the size that is copied */
	KP_TRUNCATED_SHORT_COPY, /* the kernel could not copy as much as that */
	KP_TRUNCATED_NO_CFI,
	KP_TRUNCATED_UNREADABLE,
	KP_TRUNCATED_FOREIGN,    /* another processor's code, or a 32-bit process */
	KP_TRUNCATED_MAX_STACK,  /* kernel.perf_event_max_stack */
	KP_TRUNCATED_NOT_COPIED, /* a wait has no copy of the thread's registers and stack */
	KP_TRUNCATION_COUNT,
};

struct kp_site {
	uint64_t address;  /* in the module: see file_offsets there; a call's is its last byte */
	uint64_t epoch;    /* in generated code: see code/symbols/jit.h */
	uint32_t module;   /* an index in the catalog, or KP_NONE */
	uint32_t function; /* an index in the profile; KP_NONE until naming has found one */
	uint32_t line;     /* an id in the profile's lines, or 0: see profile/data/code_excerpt.h */
	uint32_t host;     /* if `function` is an inlined one, that which holds its code; else 0 */
};

typedef KP_VEC(struct kp_site) kp_sites;

/* False if memory ran out. */
static inline bool kp_sites_append(kp_sites *sites, const kp_sites *more)
{
	if (!kp_vec_reserve(sites, more->count))
		return false;
	KP_EACH(site, more)
		sites->items[sites->count++] = *site;
	return true;
}

#endif
