/* expand_inlined.h - make inlined functions into functions and frames of their own, as --inline
 * asks.
 *
 * A site in inlined code gets the innermost of those functions, and a frame for each call through
 * which it was inlined. All that a module has inlined under one name is one function, whose bounds
 * are only those of its sites. The site's `host` is the function that holds the code.
 */
#ifndef KP_PROFILE_TRANSFORM_EXPAND_INLINED_H
#define KP_PROFILE_TRANSFORM_EXPAND_INLINED_H

#include "profile/data/profile.h"

/* The profile needs its lines. Afterwards it is for reports alone, and not to be saved or merged.
 */
int kp_expand_inlined(struct kp_profile *profile, struct kp_error *err);

#endif
