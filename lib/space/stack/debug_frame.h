/* debug_frame.h - read .debug_frame, which holds the unwind rules of code that has no .eh_frame.
 *
 * The section may be compressed, or in a separate debug file. The worker decompresses it.
 */
#ifndef KP_SPACE_STACK_DEBUG_FRAME_H
#define KP_SPACE_STACK_DEBUG_FRAME_H

#include "code/debuginfo/debugfile.h"
#include "code/unwind/fde_table.h"

bool kp_has_debug_frame(const struct kp_elf *elf);

/* Adds the section to the table of the file at `path` in `root`, if it can be found and read. */
void kp_load_debug_frame(struct kp_fde_table *table, struct kp_debug_search *search,
			 const char *path, const struct kp_root *root);

#endif
