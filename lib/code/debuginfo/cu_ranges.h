/* cu_ranges.h - which source file each part of an image was compiled from, by its DWARF.
 *
 * Only the head of each compilation unit is read, so this is quick even for a whole kernel.
 */
#ifndef KP_CODE_DEBUGINFO_CU_RANGES_H
#define KP_CODE_DEBUGINFO_CU_RANGES_H

#include "base/containers/range.h"
#include "base/error.h"

/* Calls visit() for each run of code, at its link-time addresses and in no particular order. The
 * path is as the compiler was given it, and is valid during the call. Fails if there is no DWARF.
 */
int kp_cu_ranges_each(int fd, void (*visit)(const char *path, struct kp_range code, void *context),
		      void *context, struct kp_error *err);

#endif
