/* site.h - a module and an address in it: the location of a hit, or of a call on its stack. */
#ifndef KP_SPACE_MODEL_SITE_H
#define KP_SPACE_MODEL_SITE_H

#include "base/containers/vec.h"

/* The address of a site whose exact address was dropped to save memory. */
#define KP_ANY_ADDRESS UINT64_MAX

/* The address of a site at a file offset that no ELF segment covers. */
#define KP_NO_ADDRESS (UINT64_MAX - 1)

/* Why a stack is truncated. The value is the address of a site in the marker module [cut], and so
 * is part of the saved format. */
enum kp_truncation {
	KP_NOT_TRUNCATED,
	KP_TRUNCATED_DEEP,       /* the stack is larger than the copy */
	KP_TRUNCATED_SHORT_COPY, /* the kernel copied less than was requested */
	KP_TRUNCATED_NO_CFI,
	KP_TRUNCATED_UNREADABLE,
	KP_TRUNCATED_FOREIGN,     /* code for a processor that kprof cannot unwind */
	KP_TRUNCATED_MAX_STACK,   /* kernel.perf_event_max_stack */
	KP_TRUNCATED_NOT_COPIED,  /* a wait has no copy of the thread's registers and stack */
	KP_TRUNCATED_OTHER_STACK, /* the callers are on a stack that was not copied */
	KP_TRUNCATED_SKID,        /* the stack is of a later moment than the sampled address */
	KP_TRUNCATION_COUNT,
};

struct kp_site {
	uint64_t address;  /* see kp_module.file_offsets; for a caller, the last byte of the call */
	uint64_t epoch;    /* the generation of JIT code: see code/symbols/jit.h */
	uint32_t module;   /* an index in the catalog, or KP_NONE */
	uint32_t function; /* an index in the profile; KP_NONE until symbolized */
	uint32_t line;     /* an id in the profile's lines, or 0: see profile/data/code_excerpt.h */
	uint32_t outer_function; /* if `function` is inlined, the function that contains it; else 0
				  */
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
