/* plt.h - candidates for PLT stubs, through which code calls into other files: name@plt.
 *
 * Linkers lay stubs out in many ways, so the stubs are disassembled, and no stride is assumed. A
 * stub is named after the GOT entry that it jumps through, or the relocation whose index it pushes.
 */
#ifndef KP_CODE_SYMBOLS_PLT_H
#define KP_CODE_SYMBOLS_PLT_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* Call this after collecting the symbols, since the stub of an IFUNC is named after the resolver.
 * False if memory ran out. */
bool kp_plt_collect(const struct kp_elf *elf, const struct kp_image *image,
		    struct kp_candidates *candidates);

#endif
