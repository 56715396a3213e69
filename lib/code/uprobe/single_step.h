/* single_step.h - predict how the kernel executes an instruction that a uprobe has replaced. */
#ifndef KP_CODE_UPROBE_SINGLE_STEP_H
#define KP_CODE_UPROBE_SINGLE_STEP_H

#include "code/elf/image.h"

enum kp_stepping {
	KP_STEPPING_SINGLE, /* it single-steps a copy, which costs a second trap */
	KP_STEPPING_EMULATED,
	/* The kernel refuses the instruction, or may mistake it for a jump or a return and so
	 * corrupt the program. */
	KP_STEPPING_UNSAFE,
};

enum kp_stepping kp_stepping_at(const struct kp_image *image, uint64_t address);

#endif
