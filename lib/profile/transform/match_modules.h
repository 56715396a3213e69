/* match_modules.h - give the modules and functions of two profiles the same names, for a diff.
 *
 * A module of the old profile takes the name of the new module with the same build id. Failing
 * that, if neither name is in the other profile, it takes the name of the module that differs only
 * in its version, or that has its hottest function. Modules with one build id share function names.
 */
#ifndef KP_PROFILE_TRANSFORM_MATCH_MODULES_H
#define KP_PROFILE_TRANSFORM_MATCH_MODULES_H

#include "profile/data/profile.h"

/* Adds a warning to the new profile for each match that was not made by build id. */
int kp_match_modules(struct kp_profile *old, struct kp_profile *new, struct kp_error *err);

#endif
