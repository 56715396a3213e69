/* expand_inlined.h - give inlined functions their own functions and call sites, for --inline.
 *
 * A site in inlined code gets the innermost inlined function. Its `host` is the function that
 * contains the code. Each inlined call becomes one more site, which kp_bin_to_caller() visits; the
 * frames do not change. All inlined copies of one name in a module are one function, whose bounds
 * only span its sites.
 */
#ifndef KP_PROFILE_TRANSFORM_EXPAND_INLINED_H
#define KP_PROFILE_TRANSFORM_EXPAND_INLINED_H

#include "profile/data/profile.h"

/* The profile must have lines. Afterwards it can be reported, but not saved or merged. */
int kp_expand_inlined(struct kp_profile *profile, struct kp_error *err);

#endif
