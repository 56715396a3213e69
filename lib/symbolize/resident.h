/* resident.h - a worker that serves many rounds of lookups, and keeps what it learns of each file.
 *
 * -I symbolizes a profile at each interval, mostly of the same modules. The process that starts the
 * resident worker owns it. That process and its forks may use the worker, one at a time.
 */
#ifndef KP_SYMBOLIZE_RESIDENT_H
#define KP_SYMBOLIZE_RESIDENT_H

#include "base/process/rpc.h"
#include "symbolize/lookup.h"

/* It starts zeroed. */
struct kp_resident {
	struct kp_worker worker; /* has no pid if none is running */
	int socket;              /* for requests; replies come as in base/process/rpc.h */
	uint64_t round;
};

/* Begins a round. If no fork of the owner is using the worker, this also starts the worker, or
 * replaces one that has died. Without a worker, lookups only take longer. */
void kp_resident_begin_round(struct kp_resident *resident, bool is_in_use);
void kp_resident_stop(struct kp_resident *resident);

/* False if the worker cannot take the lookup. Otherwise its reply must be read. */
bool kp_resident_send(struct kp_resident *resident, const struct kp_lookup *lookup);

#endif
