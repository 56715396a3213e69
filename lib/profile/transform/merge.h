/* merge.h - add profiles together.
 *
 * Modules with the same build id are merged, whatever their paths, and a function name from any
 * profile then applies to all. Modules with no build id are merged by path, and share a function
 * only if its name and bounds are equal. Tasks stay apart, and each bin records its run.
 */
#ifndef KP_PROFILE_TRANSFORM_MERGE_H
#define KP_PROFILE_TRANSFORM_MERGE_H

#include "profile/data/profile.h"

struct kp_merger;

/* `bin_memory` is as for kp_bins_init(). NULL if memory ran out. */
struct kp_merger *kp_merger_create(size_t bin_memory);
void kp_merger_destroy(struct kp_merger *merger); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_merger, kp_merger_destroy)

/* Consumes the profile: afterwards it can only be passed to kp_profile_deinit(). */
int kp_merger_add(struct kp_merger *merger, struct kp_profile *profile, struct kp_error *err);

/* Optional, before another profile is read: the first input is then not held beside the second. */
int kp_merger_expect_more(struct kp_merger *merger, struct kp_error *err);

/* Moves the sum to a zeroed profile. It needs at least one input; a single input is unchanged,
 * except by kp_prune_tasks(). */
int kp_merger_finish(struct kp_merger *merger, struct kp_profile *sum, struct kp_error *err);

#endif
