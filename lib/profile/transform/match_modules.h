/* match_modules.h - make two profiles call the same things by the same names, so that they can be
 * compared.
 *
 * A module of the old profile takes the name of its counterpart: the one with its build id; or, if
 * neither name is in the other profile, the one whose name differs only in its version, or which
 * has its hottest function. Where the two have one build, a name that either has serves both.
 */
#ifndef KP_PROFILE_TRANSFORM_MATCH_MODULES_H
#define KP_PROFILE_TRANSFORM_MATCH_MODULES_H

#include "profile/data/profile.h"

/* Each match that rests on less than a build id is among the warnings of the new profile. */
int kp_match_modules(struct kp_profile *old, struct kp_profile *new, struct kp_error *err);

#endif
