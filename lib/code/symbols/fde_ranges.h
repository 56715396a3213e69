/* fde_ranges.h - evidence from unwind records: the bounds of a function, without its name. */
#ifndef KP_CODE_SYMBOLS_FDE_RANGES_H
#define KP_CODE_SYMBOLS_FDE_RANGES_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Each returns false if memory ran out. Damaged records are passed over. */
bool kp_eh_frame_collect(const struct kp_elf *elf, const struct kp_image *image,
			 struct kp_candidates *evidence);
bool kp_debug_frame_collect(const struct kp_elf *elf, struct kp_cursor section,
			    struct kp_candidates *evidence);

#endif
