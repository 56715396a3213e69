/* point_cache.h - ask a worker where the probes go in each file, and remember the answers.
 *
 * It also keeps what the user must be told: which events found nothing, and what might have been
 * meant; and which functions cannot be counted as they should.
 */
#ifndef KP_SESSION_PROBES_POINT_CACHE_H
#define KP_SESSION_PROBES_POINT_CACHE_H

#include "base/containers/dense_map.h"
#include "code/uprobe/probe_points.h"
#include "session/common/request.h"

#define KP_CANNOT_STEP "the kernel cannot step over the first instruction"

struct kp_cached_point {
	struct kp_probe_point at;
	uint32_t event; /* or KP_LOADER_PROBE */
	const char *name, *module;
	const char *refusal; /* why some process could not be given it, or NULL */
	uint64_t hits;
};

/* Indices in the spotter's list. */
struct kp_point_range {
	uint32_t first, end;
};

struct kp_point_cache {
	const struct kp_request *request;
	struct kp_strings *strings;
	struct kp_debug_search search;
	KP_VEC(struct kp_cached_point) spots;
	struct kp_dense_map files;
	KP_VEC(const char *) modules; /* the names of those files */
	KP_VEC(const char *) warnings;
	struct kp_match_status {
		bool found;
		const char *path; /* of the last file that it was sought in, or NULL */
		const char *near; /* names there, or NULL */
		const char *problem;
	} events[KP_MAX_EVENTS];
};

/* The arguments must outlive the spotter. */
int kp_point_cache_init(struct kp_point_cache *spotter, const struct kp_request *request,
			struct kp_strings *strings, struct kp_error *err);
void kp_point_cache_deinit(struct kp_point_cache *spotter); /* accepts a zeroed spotter */

/* A file that cannot be read has no spots. False if memory ran out. */
bool kp_point_cache_examine(struct kp_point_cache *spotter, const char *path, int fd,
			    struct kp_point_range *run);

/* Notes that a file could not be examined, if it might have had spots. False for no memory. */
bool kp_point_cache_miss(struct kp_point_cache *spotter, const char *path, const char *why);

/* Fails if an event names one module, which has been examined and lacks the function. */
int kp_point_cache_check(const struct kp_point_cache *spotter, struct kp_error *err);

/* At the end, adds its warnings to the profile. Fails if no event of the run could have had hits.
 */
int kp_point_cache_finish(struct kp_point_cache *spotter, struct kp_profile *profile,
			  struct kp_error *err);

#endif
