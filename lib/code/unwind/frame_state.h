/* frame_state.h - a thread's registers in one frame, and the copy of its stack. */
#ifndef KP_CODE_UNWIND_FRAME_STATE_H
#define KP_CODE_UNWIND_FRAME_STATE_H

#include "code/unwind/cfi.h"

/* What unwinding needs to know about a processor. Registers have their DWARF numbers. */
struct kp_abi {
	uint16_t machine; /* EM_* */
	uint8_t pc, sp, fp;
	uint8_t link;          /* the link register; `pc` if a call pushes the return address */
	uint64_t address_mask; /* removes pointer authentication bits from a return address */
};

extern const struct kp_abi kp_x86_64_abi, kp_arm64_abi;

struct kp_stack_copy {
	uint64_t start;
	const uint8_t *bytes;
	uint64_t size;
	bool exceeded; /* a read went past the end of the copy */
};

struct kp_frame_state {
	const struct kp_abi *abi;
	uint64_t registers[KP_UNWOUND_REGISTERS];
	uint64_t known; /* a bit for each register */
	bool returning; /* pc is a return address; otherwise the code was interrupted there */
};

static inline bool kp_state_get(const struct kp_frame_state *state, uint64_t number,
				uint64_t *value)
{
	bool known = number < KP_UNWOUND_REGISTERS && state->known >> number & 1;
	*value = known ? state->registers[number] : 0;
	return known;
}

static inline void kp_state_set(struct kp_frame_state *state, uint8_t number, uint64_t value)
{
	state->registers[number] = value;
	state->known |= UINT64_C(1) << number;
}

static inline void kp_state_forget(struct kp_frame_state *state, uint8_t number)
{
	state->known &= ~(UINT64_C(1) << number);
}

static inline bool kp_stack_read(struct kp_stack_copy *stack, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - stack->start;
	if (offset < stack->size && stack->size - offset >= sizeof *word) {
		memcpy(word, stack->bytes + offset, sizeof *word);
		return true;
	}
	stack->exceeded |= address >= stack->start;
	return false;
}

#endif
