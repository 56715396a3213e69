/* cold_modules.h - find the modules that cannot have any of the hottest functions.
 *
 * A module costs as much to read for one hit as for a thousand. So for a report of only the hottest
 * functions, the hot modules are read first. Any other module is read only if it weighs as much as
 * the last function that the report would then show.
 */
#ifndef KP_SYMBOLIZE_COLD_MODULES_H
#define KP_SYMBOLIZE_COLD_MODULES_H

#include "profile/data/profile.h"

/* For each module, the weight of all modules with its name, since a row may combine those. Kernel
 * code counts as hot, because the report shows its callers too. The caller frees the array. NULL if
 * memory ran out. */
uint64_t *kp_weights_by_module_name(const struct kp_profile *profile);

/* A module with this weight is read in any case. 0 if that holds for every module. */
uint64_t kp_surely_hot_weight(const struct kp_profile *profile, uint64_t top_functions);

/* A lower limit on the weight of the function that ranks at `n`, from 1. */
uint64_t kp_weight_of_nth_function(const struct kp_profile *profile, uint64_t n);

#endif
