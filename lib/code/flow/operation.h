/* operation.h - what one instruction does to the flow of control, the registers and the stack.
 *
 * The unwinder decodes instructions during sampling, with kprof's privileges, where it may not call
 * a disassembler library. These decoders allocate nothing, and model only the few instructions that
 * can move a stack address. Registers have their DWARF numbers.
 */
#ifndef KP_CODE_FLOW_OPERATION_H
#define KP_CODE_FLOW_OPERATION_H

#include "base/cursor.h"
#include "code/isa/instruction.h"

enum {
	KP_NO_REGISTER = UINT8_MAX
};

enum kp_effect_kind {
	KP_EFFECT_SET,      /* target = base + offset; a constant if there is no base */
	KP_EFFECT_ADD,      /* target += base */
	KP_EFFECT_SUBTRACT, /* target -= base */
	KP_EFFECT_ALIGN,    /* target = base, rounded down */
	KP_EFFECT_LOAD,     /* target = the word at base + offset */
	KP_EFFECT_STORE,    /* the word at base + offset = target, or an unknown value */
	KP_EFFECT_CLOBBER,  /* target = an unknown value */
};

struct kp_effect {
	uint8_t kind; /* enum kp_effect_kind */
	uint8_t target, base;
	int32_t offset;
};

struct kp_operation {
	uint64_t target; /* of a call or jump; 0 if it is indirect */
	uint8_t size;
	uint8_t flow; /* enum kp_flow */
	bool is_syscall;
	uint8_t jump_register; /* that an indirect jump takes its target from, or KP_NO_REGISTER */
	uint8_t effect_count;
	struct kp_effect effects[3]; /* in order; a call's are those that remain once it returns */
};

/* `in` has the bytes at `address`. An unknown or incomplete instruction gives KP_FLOW_INVALID. */
typedef struct kp_operation kp_operation_decoder(struct kp_cursor in, uint64_t address);

kp_operation_decoder kp_x86_64_operation, kp_i386_operation, kp_arm64_operation;

static inline void kp_add_effect(struct kp_operation *operation, enum kp_effect_kind kind,
				 uint8_t target, uint8_t base, int64_t offset)
{
	operation->effects[operation->effect_count++] =
		(struct kp_effect){ (uint8_t)kind, target, base, (int32_t)offset };
}

static inline void kp_add_clobber(struct kp_operation *operation, uint8_t target)
{
	kp_add_effect(operation, KP_EFFECT_CLOBBER, target, KP_NO_REGISTER, 0);
}

#endif
