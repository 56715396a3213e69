/* properties.h - what must be true of any map and any profile, however it came about.
 *
 * The unit tests check these on random input, and the fuzz targets on whatever they are given.
 * A check that fails says which it was, and aborts.
 */
#ifndef PROPERTIES_H
#define PROPERTIES_H

#include "code/funcmap/funcmap.h"
#include "profile/data/profile.h"

#define insist(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

_Noreturn void broken(const char *file, int line, const char *condition);

/* Its ranges are in order, lie in the code and never overlap, and a search agrees with a walk.
 * Returns them, for the caller to free. */
kp_functions check_map(struct kp_funcmap *map);

/* Grouped by a list of keys, its rows add up to its total, whether or not some are cut. */
void check_grouping(const struct kp_profile *profile, const char *keys);

/* Saved and loaded again, it is what it was. Its bins are sorted. */
void check_saving(struct kp_profile *profile);

/* Writes one report of it, which must be valid UTF-8. The number picks the format, the options, the
 * locale and the grouping, which is checked too. The profile may be reshaped. */
void check_some_report(struct kp_profile *profile, uint64_t choice);

#endif
