/* fde_ranges.h - evidence from unwind records: the bounds of a function, without its name. */
#ifndef KP_CODE_SYMBOLS_FDE_RANGES_H
#define KP_CODE_SYMBOLS_FDE_RANGES_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Each returns false if memory ran out. Damaged records are passed over. */
bool kp_unwind_claim_eh_frame(const struct kp_elf *elf, const struct kp_image *image,
			      struct kp_evidence *evidence);
bool kp_unwind_claim_debug_frame(const struct kp_elf *elf, struct kp_cursor section,
				 struct kp_evidence *evidence);

#endif
