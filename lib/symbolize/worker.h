/* worker.h - serve a lookup in the unprivileged worker: find the function of each address, and
 * clues for hot unnamed functions. worker_code.h adds source lines and code. */
#ifndef KP_SYMBOLIZE_WORKER_H
#define KP_SYMBOLIZE_WORKER_H

#include "base/process/rpc.h"
#include "symbolize/lookup.h"
#include "symbolize/parsed_module.h"

/* Writes the reply in the format of protocol.h. `parsed` is kept for later lookups, or is NULL. */
void kp_worker_serve(const struct kp_lookup *lookup, struct kp_parsed_module *parsed,
		     struct kp_reply *reply);

#endif
