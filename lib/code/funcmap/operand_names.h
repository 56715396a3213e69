/* operand_names.h - name what an instruction calls, jumps to or refers to. This is for a worker. */
#ifndef KP_CODE_FUNCMAP_OPERAND_NAMES_H
#define KP_CODE_FUNCMAP_OPERAND_NAMES_H

#include "code/funcmap/from_kernel.h"
#include "code/isa/instruction.h"
#include "code/symbols/jit.h"
#include "code/symbols/kmod.h"

/* Where names can be had. Any may be NULL. */
struct kp_operand_sources {
	struct kp_funcmap *map;
	const struct kp_kernel_image *kernel;
	const struct kp_kmod_layout
		*ko; /* only if the code is from the file, and so is not linked */
	const struct kp_jit *jit;
	uint64_t epoch;
};

/* Returns a name that is ready to show, or a string in quotes, for the caller to free. NULL if
 * there is none, as for a jump within the function; or if memory ran out. */
char *kp_operand_name(const struct kp_operand_sources *sources, const struct kp_function *function,
		      uint64_t address, const struct kp_instruction *instruction);

#endif
