/* worker_code.h - the part of the worker's answer that has source lines and excerpts of code. */
#ifndef KP_SYMBOLIZE_WORKER_CODE_H
#define KP_SYMBOLIZE_WORKER_CODE_H

#include "symbolize/lookup.h"

/* What the worker has found so far. */
struct kp_worker_state {
	const struct kp_lookup *lookup;
	kp_functions functions; /* as the answer numbers them */
	uint32_t *function_of;  /* each probe: an index in those, or KP_NONE */

	struct kp_funcmap *map; /* it has one of these two */
	const struct kp_jit *jit;

	/* To be called now and then, as a sign of life. */
	void (*progress)(void *context, uint64_t bytes);
	void *context;
};

/* Writes the items that the lookup's wants ask for. False if memory ran out. */
bool kp_worker_put_code(const struct kp_worker_state *findings, FILE *out);

#endif
