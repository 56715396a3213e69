/* upgrade_names.h - give the sites of a finished profile better functions than they have.
 *
 * These come from another profile of the same build, or from a debug file that was found later.
 */
#ifndef KP_PROFILE_TRANSFORM_UPGRADE_NAMES_H
#define KP_PROFILE_TRANSFORM_UPGRADE_NAMES_H

#include "profile/data/profile.h"

bool kp_has_checked_name(const struct kp_profile *profile, const struct kp_site *site);

/* Moves each site that has no checked name to a function of its module that has one, and holds its
 * address, if the profile has such a function. Only modules with a build id take part. False if
 * memory ran out. */
bool kp_share_names(struct kp_profile *profile);

/* Moves a site to a function, if that is surer than its own. `replacements` has a place for each
 * function of the profile, and starts as zeros; it notes the move, for kp_remap_function_data(). */
void kp_upgrade_function(const struct kp_profile *profile, struct kp_site *site, uint32_t function,
			 uint32_t *replacements);

/* Hands the excerpts of functions to those that took their sites, where they fit; and drops the
 * clues about what now has a name. */
void kp_remap_function_data(struct kp_profile *profile, const uint32_t *replacements);

/* Where a kernel's addresses are not known to be those that it was linked at, they differ from boot
 * to boot. This moves them all, so that its text starts at `text_start`. False if memory ran out.
 */
bool kp_move_kernel(struct kp_profile *profile, uint32_t module, uint64_t text_start);

#endif
