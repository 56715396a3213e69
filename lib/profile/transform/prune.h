/* prune.h - take out of a profile whatever its bins no longer refer to.
 *
 * A profile that is filtered and then saved is often one to be sent to others, and must not hold
 * the names, the paths or the code of what was left out.
 */
#ifndef KP_PROFILE_TRANSFORM_PRUNE_H
#define KP_PROFILE_TRANSFORM_PRUNE_H

#include "profile/data/profile.h"

/* What stays keeps its order. Call it before kp_expand_inlined(). False if memory ran out, which
 * leaves the profile as it was. */
bool kp_profile_prune(struct kp_profile *profile);

#endif
