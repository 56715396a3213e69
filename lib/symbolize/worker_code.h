/* worker_code.h - add source lines and code excerpts to the worker's reply. */
#ifndef KP_SYMBOLIZE_WORKER_CODE_H
#define KP_SYMBOLIZE_WORKER_CODE_H

#include "base/process/rpc.h"
#include "symbolize/lookup.h"
#include "symbolize/parsed_module.h"

/* What worker.c has found for a lookup. */
struct kp_worker_state {
	const struct kp_lookup *lookup;
	struct kp_parsed_module *parsed;
	const kp_functions *functions; /* in the order of the reply */
	uint32_t *function_of;         /* for each query: an index in `functions`, or KP_NONE */
	struct kp_funcmap *map;        /* NULL for JIT code */
	const struct kp_jit *jit;      /* NULL for other code */
};

/* Writes the items that lookup->extras asks for. False if memory ran out. */
bool kp_worker_put_code(const struct kp_worker_state *state, struct kp_reply *reply);

#endif
