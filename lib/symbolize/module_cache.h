/* module_cache.h - in the resident worker: what has been parsed of each module, by its files.
 *
 * A module is dropped when it has had no hits for a while, so that no deleted file stays open for
 * long; and sooner if the worker has grown large.
 */
#ifndef KP_SYMBOLIZE_MODULE_CACHE_H
#define KP_SYMBOLIZE_MODULE_CACHE_H

#include "symbolize/worker.h"

/* It starts zeroed, and lasts as long as the worker. */
struct kp_module_cache {
	KP_VEC(struct kp_cached_module *) modules; /* the most recently used is last */
	uint64_t round;
};

/* kp_worker_serve() with the cache, which may take the lookup's files. */
void kp_module_cache_serve(struct kp_module_cache *cache, struct kp_lookup *lookup, uint64_t round,
			   struct kp_reply *reply);

#endif
