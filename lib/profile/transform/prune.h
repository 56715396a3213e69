/* prune.h - remove from a profile whatever its bins no longer refer to.
 *
 * A profile is often filtered and saved in order to share it, so it must not keep the names, paths
 * or code of what was filtered out.
 */
#ifndef KP_PROFILE_TRANSFORM_PRUNE_H
#define KP_PROFILE_TRANSFORM_PRUNE_H

#include "profile/data/profile.h"

/* Entries keep their order. Call it before kp_expand_inlined(). False if memory ran out, which
 * leaves the profile unchanged. */
bool kp_profile_prune(struct kp_profile *profile);

/* Removes only the tasks that no bin refers to, and only if they are many. Bins that lose their
 * task at the memory limit can leave a million. False if memory ran out, which changes nothing. */
bool kp_prune_tasks(struct kp_catalog *catalog, const kp_bin_list *bins);

#endif
