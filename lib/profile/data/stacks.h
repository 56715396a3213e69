/* stacks.h - deduplicate sites and stacks, so that a bin can refer to each by one index.
 *
 * A frame is a site and the frame of its caller. The frames form a tree, in which stacks share
 * their common outer part.
 */
#ifndef KP_PROFILE_DATA_STACKS_H
#define KP_PROFILE_DATA_STACKS_H

#include "base/containers/dense_map.h"
#include "space/model/site.h"

/* Index 0 of each table stands for the sites or callers that the bins have dropped at their cap. */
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
	uint32_t recent[64]; /* the outermost frames of the last stack; they may be out of date */
};

/* The functions that return bool give false if memory ran out. */

bool kp_stacks_init(struct kp_stacks *stacks);
void kp_stacks_deinit(struct kp_stacks *stacks); /* accepts a zeroed table */

/* Each adds its argument unless it is there already, and sets *index to its index. */
bool kp_stacks_add_site(struct kp_stacks *stacks, const struct kp_site *site, uint32_t *index);
bool kp_stacks_add_hashed_site(struct kp_stacks *stacks, const struct kp_site *site, uint32_t hash,
			       uint32_t *index);
bool kp_stacks_add_frame(struct kp_stacks *stacks, struct kp_frame frame, uint32_t *index);

/* Adds callers, innermost first. Sets *index to the innermost frame, or to KP_NONE if empty. */
bool kp_stacks_add_callers(struct kp_stacks *stacks, const kp_sites *callers, uint32_t *index);

/* Moves both tables to vectors, and leaves `stacks` empty. */
void kp_stacks_take(struct kp_stacks *stacks, kp_sites *sites, kp_frames *frames);

#endif
