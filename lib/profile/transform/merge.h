/* merge.h - add profiles together.
 *
 * Modules with one build id become one, whatever their paths, and so do the hits at one address in
 * them; a name that any of the profiles has for an address then serves them all. Modules with no
 * build id become one by path, but share a function only if its name and bounds are the same.
 * Processes and threads stay apart, and each bin knows the run that it came from.
 */
#ifndef KP_PROFILE_TRANSFORM_MERGE_H
#define KP_PROFILE_TRANSFORM_MERGE_H

#include "profile/data/profile.h"

struct kp_merger;

/* `bin_memory` is as for kp_bins_init(). NULL if memory ran out. */
struct kp_merger *kp_merger_create(size_t bin_memory);
void kp_merger_destroy(struct kp_merger *merger); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_merger, kp_merger_destroy)

/* Uses the profile up, and leaves it fit only for kp_profile_deinit(). */
int kp_merger_add(struct kp_merger *merger, struct kp_profile *profile, struct kp_error *err);

/* Moves the sum of at least one profile into a zeroed one. The sum of one is that profile. */
int kp_merger_finish(struct kp_merger *merger, struct kp_profile *sum, struct kp_error *err);

#endif
