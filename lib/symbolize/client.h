/* client.h - have the unprivileged worker (worker.h) serve lookups, and validate its replies.
 *
 * Symbols and DWARF from the profiled system are parsed only in the worker. If the worker crashes
 * or hangs, the lookup is retried without lines, then without code, and then fails. A new worker
 * serves the remaining lookups. A resident worker (resident.h) gets each lookup first.
 */
#ifndef KP_SYMBOLIZE_CLIENT_H
#define KP_SYMBOLIZE_CLIENT_H

#include "symbolize/resident.h"

/* Called periodically during a long lookup, with the amount of code disassembled so far. */
struct kp_lookup_progress {
	void (*progress)(void *context, const char *name, uint64_t bytes); /* may be NULL */
	void *context;
};

/* Fills in the reply of each lookup, interning its strings in `strings`. `resident` may be NULL. */
void kp_lookups_run(struct kp_lookup *lookups, size_t count, struct kp_resident *resident,
		    struct kp_strings *strings, struct kp_lookup_progress progress);

#endif
