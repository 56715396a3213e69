/* properties.h - invariants of every function map and every profile.
 *
 * The unit tests check them on random input, and the fuzz targets on the fuzzer's input. A failed
 * check prints its condition and aborts.
 */
#ifndef PROPERTIES_H
#define PROPERTIES_H

#include "capture/perfdata/file.h"
#include "code/funcmap/funcmap.h"
#include "profile/data/profile.h"

#define insist(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

_Noreturn void broken(const char *file, int line, const char *condition);

/* Checks that the functions are sorted, lie in the code and never overlap, and that a search agrees
 * with a walk. Returns the functions, which the caller frees. */
kp_functions check_map(struct kp_funcmap *map);

/* Checks that the groups for a list of keys add up to the total, with and without a limit. */
void check_grouping(const struct kp_profile *profile, const char *keys);

/* Loads an input that has a single profile into a zeroed profile. */
int load_one(struct kp_input input, struct kp_profile *profile, struct kp_error *err);

/* Checks that saving and loading leave the profile unchanged. Sorts the profile's bins. */
void check_saving(struct kp_profile *profile);

/* Checks that one report is valid UTF-8, and checks its grouping. `choice` picks the format,
 * options, locale and grouping. Preparing the report may change the profile. */
void check_some_report(struct kp_profile *profile, uint64_t choice);

#endif
