/* gopclntab.h - candidates from Go's function table, .gopclntab, which survives stripping.
 *
 * It reads the layouts of Go 1.2 and later, in 64-bit programs.
 */
#ifndef KP_CODE_SYMBOLS_GOPCLNTAB_H
#define KP_CODE_SYMBOLS_GOPCLNTAB_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* The names point into the image. False if memory ran out. */
bool kp_gopclntab_collect(const struct kp_elf *elf, const struct kp_image *image,
			  struct kp_candidates *candidates);

#endif
