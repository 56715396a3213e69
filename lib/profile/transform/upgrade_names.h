/* upgrade_names.h - move the sites of a finished profile to better named functions.
 *
 * The better functions come from another profile of the same build, or from a debug file that was
 * found later.
 */
#ifndef KP_PROFILE_TRANSFORM_UPGRADE_NAMES_H
#define KP_PROFILE_TRANSFORM_UPGRADE_NAMES_H

#include "profile/data/profile.h"

/* True if the site's function has a name, and bounds that are not merely assumed. */
bool kp_has_checked_name(const struct kp_profile *profile, const struct kp_site *site);

/* True if both have names, and neither has the other's name as an alias. Files with one build id
 * can have different names at one address, and a fingerprint does not always tell them apart. */
bool kp_function_names_conflict(const struct kp_function *a, const struct kp_function *b);

/* Moves each site without a checked name to a function that has one and contains the address, if
 * its module has a build id and such functions of only one name. False if memory ran out. */
bool kp_share_names(struct kp_profile *profile);

/* Moves a site to a function that outranks its own. `replacements` has an entry for each function,
 * initially 0; it records the move for kp_remap_function_data(). */
void kp_upgrade_function(const struct kp_profile *profile, struct kp_site *site, uint32_t function,
			 uint32_t *replacements);

/* Reassigns excerpts to the replacement functions that contain them, and drops the clues about
 * functions that have gained a name. */
void kp_remap_function_data(struct kp_profile *profile, const uint32_t *replacements);

/* Demangles the names that an earlier release saved mangled, so that they equal those of a new
 * profile. A worker does it; the names stay if it fails. False if memory ran out. */
bool kp_demangle_saved_names(struct kp_profile *profile);

/* Shifts all addresses in the core kernel so that its text starts at `text_start`. Unless they are
 * link-time addresses, KASLR changes them at each boot. False if memory ran out. */
bool kp_rebase_kernel(struct kp_profile *profile, uint32_t module, uint64_t text_start);

#endif
