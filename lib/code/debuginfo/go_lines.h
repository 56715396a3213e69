/* go_lines.h - source lines and inlined calls from Go's own table, which survives stripping. */
#ifndef KP_CODE_DEBUGINFO_GO_LINES_H
#define KP_CODE_DEBUGINFO_GO_LINES_H

#include "code/debuginfo/line.h"
#include "code/symbols/gopclntab.h"

struct kp_go_lines {
	struct kp_go_table table;
	const struct kp_go_inline_layout *layout; /* NULL if no known layout fits the program */
	uint64_t func_data;                       /* what offsets of funcdata are relative to */
};

/* False if the program has no such table. The image is borrowed. */
bool kp_go_lines_init(struct kp_go_lines *go, const struct kp_elf *elf,
		      const struct kp_image *image);

/* Replaces *chain with the lines at an address, the innermost first, or with none. Their `caller`
 * is not set, and their strings point into the image. False if memory ran out. */
bool kp_go_lines_find(const struct kp_go_lines *go, uint64_t address, kp_lines *chain);

#endif
