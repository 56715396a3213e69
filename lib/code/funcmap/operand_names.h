/* operand_names.h - name the target of an instruction, for annotated disassembly. Worker only. */
#ifndef KP_CODE_FUNCMAP_OPERAND_NAMES_H
#define KP_CODE_FUNCMAP_OPERAND_NAMES_H

#include "code/funcmap/from_kernel.h"
#include "code/isa/instruction.h"
#include "code/symbols/jit.h"
#include "code/symbols/kmod.h"

/* The sources of names. Any may be NULL. */
struct kp_operand_sources {
	struct kp_funcmap *map;
	const struct kp_kernel_image *kernel;
	const struct kp_kmod_layout *kmod; /* only for unrelocated code from a .ko file */
	const struct kp_jit *jit;
	uint64_t epoch;
};

/* Returns a demangled name or a quoted string, which the caller frees. NULL if there is no name, as
 * for a jump within the function, or if memory ran out. */
char *kp_operand_name(const struct kp_operand_sources *sources, const struct kp_function *function,
		      uint64_t address, const struct kp_instruction *instruction);

#endif
