/* stacks.h - keep one copy of each site, and of each chain of callers.
 *
 * The stacks form a tree, so those that begin alike share their outer frames.
 */
#ifndef KP_PROFILE_DATA_STACKS_H
#define KP_PROFILE_DATA_STACKS_H

#include "base/containers/dense_map.h"
#include "space/model/site.h"

/* Every table starts with these, which stand for what has been given up. */
enum {
	KP_OTHER_SITE = 0,
	KP_OTHER_CALLERS = 0,
};

struct kp_frame {
	uint32_t site;
	uint32_t caller; /* an earlier frame, or KP_NONE */
};

typedef KP_VEC(struct kp_frame) kp_frames;

struct kp_stacks {
	struct kp_dense_map sites, frames;
};

/* The functions that return bool give false if memory ran out. */

bool kp_stacks_init(struct kp_stacks *stacks);
void kp_stacks_deinit(struct kp_stacks *stacks); /* accepts a zeroed table */

/* Each sets *index to that of the one copy. */
bool kp_stacks_add_site(struct kp_stacks *stacks, const struct kp_site *site, uint32_t *index);
bool kp_stacks_add_hashed_site(struct kp_stacks *stacks, const struct kp_site *site, uint32_t hash,
			       uint32_t *index);
bool kp_stacks_add_frame(struct kp_stacks *stacks, struct kp_frame frame, uint32_t *index);

/* The same for a chain, innermost first. That of no callers is KP_NONE. */
bool kp_stacks_add_callers(struct kp_stacks *stacks, const kp_sites *callers, uint32_t *index);

/* Hands both tables over, and leaves none. */
void kp_stacks_take(struct kp_stacks *stacks, kp_sites *sites, kp_frames *frames);

#endif
