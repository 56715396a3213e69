/* fde_ranges.h - candidates from FDEs, which give the bounds of a function but no name. */
#ifndef KP_CODE_SYMBOLS_FDE_RANGES_H
#define KP_CODE_SYMBOLS_FDE_RANGES_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Both skip damaged FDEs, and return false if memory ran out. */
bool kp_eh_frame_collect(const struct kp_elf *elf, const struct kp_image *image,
			 struct kp_candidates *candidates);
bool kp_debug_frame_collect(const struct kp_elf *elf, struct kp_cursor section,
			    struct kp_candidates *candidates);

#endif
