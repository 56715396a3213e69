/* single_step.h - how the kernel gets past an instruction that a probe's breakpoint has replaced.
 */
#ifndef KP_CODE_UPROBE_SINGLE_STEP_H
#define KP_CODE_UPROBE_SINGLE_STEP_H

#include "code/elf/image.h"

enum kp_stepping {
	KP_STEPPING_SINGLE, /* it runs a copy, which takes a second trap */
	KP_STEPPING_EMULATED,
	/* The kernel refuses it; or some take it for a jump or a return, and derail the program. */
	KP_STEPPING_UNSAFE,
};

enum kp_stepping kp_stepping_at(const struct kp_image *image, uint64_t address);

#endif
