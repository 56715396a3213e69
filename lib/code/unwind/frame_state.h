/* frame_state.h - a thread's registers in one frame. */
#ifndef KP_CODE_UNWIND_FRAME_STATE_H
#define KP_CODE_UNWIND_FRAME_STATE_H

#include "code/unwind/abi.h"

struct kp_frame_state {
	const struct kp_abi *abi;
	uint64_t address_mask; /* removes pointer authentication bits from a return address */
	uint64_t registers[KP_UNWOUND_REGISTERS];
	uint64_t known; /* a bit for each register */
	bool returning; /* pc is a return address; otherwise the code was interrupted there */
};

static inline bool kp_state_knows(const struct kp_frame_state *state, uint64_t number)
{
	return number < KP_UNWOUND_REGISTERS && state->known >> number & 1;
}

static inline bool kp_state_get(const struct kp_frame_state *state, uint64_t number,
				uint64_t *value)
{
	bool known = kp_state_knows(state, number);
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

static inline uint64_t kp_state_pc(const struct kp_frame_state *state)
{
	return state->registers[state->abi->pc];
}

/* If the stack pointer is not known, this is an estimate from below. */
static inline uint64_t kp_state_sp(const struct kp_frame_state *state)
{
	return state->registers[state->abi->sp];
}

#endif
