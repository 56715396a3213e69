/* plt.h - evidence from the stubs through which code calls into other files: name@plt.
 *
 * Linkers lay stubs out in many ways, so they are decoded and not counted off. A stub is named
 * after the slot that it jumps through, or the relocation whose number it pushes.
 */
#ifndef KP_CODE_SYMBOLS_PLT_H
#define KP_CODE_SYMBOLS_PLT_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Call this after the symbols have been claimed: a stub whose function is chosen at run time is
 * named after the resolver that chooses. False if memory ran out. */
bool kp_plt_collect(const struct kp_elf *elf, const struct kp_image *image,
		    struct kp_candidates *evidence);

#endif
