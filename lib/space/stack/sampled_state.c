#include "space/stack/sampled_state.h"

#include <linux/perf_event.h>

#include "base/macros.h"

enum {
	ARM64_PC_BIT = 32,
	X86_REGISTER_COUNT = 24,
};

/* From perf's register numbers to DWARF's. The gap is the flags and segment registers. */
static const uint8_t x86_64_numbers[X86_REGISTER_COUNT] = {
	0, 3, 2, 1, 4, 5, 6, 7, 16, [9 ... 15] = KP_NO_REGISTER, 8, 9, 10, 11, 12, 13, 14, 15
};
static const uint8_t i386_numbers[X86_REGISTER_COUNT] = {
	0, 3, 1, 2, 6, 7, 5, 4, 8, [9 ... X86_REGISTER_COUNT - 1] = KP_NO_REGISTER
};

/* A sample may come from another machine, so its register mask decides the architecture. */
static const struct kp_abi *abi_of(const struct kp_user_state *user)
{
	if (user->register_mask >> ARM64_PC_BIT & 1)
		return user->is_32_bit ? NULL : &kp_arm64_abi;
	return user->is_32_bit ? &kp_i386_abi : &kp_x86_64_abi;
}

static size_t dwarf_number(const struct kp_abi *abi, size_t bit)
{
	if (abi == &kp_arm64_abi)
		return bit;
	const uint8_t *numbers = abi == &kp_i386_abi ? i386_numbers : x86_64_numbers;
	return bit < X86_REGISTER_COUNT ? numbers[bit] : KP_NO_REGISTER;
}

bool kp_load_sampled_registers(const struct kp_user_state *user, struct kp_frame_state *state)
{
	*state = (struct kp_frame_state){ .abi = abi_of(user),
					  .address_mask =
						  user->is_32_bit ? UINT32_MAX : UINT64_MAX };
	if (!state->abi)
		return false;
	const uint64_t *value = user->registers;
	for (uint64_t mask = user->register_mask; mask; mask &= mask - 1, value++) {
		size_t number = dwarf_number(state->abi, (size_t)__builtin_ctzll(mask));
		if (number < KP_UNWOUND_REGISTERS)
			kp_state_set(state, (uint8_t)number, *value & state->address_mask);
	}
	return kp_state_knows(state, state->abi->pc) && kp_state_knows(state, state->abi->sp);
}

struct kp_stack_copy kp_sampled_stack(const struct kp_sample *sample,
				      const struct kp_frame_state *state)
{
	struct kp_stack_copy stack = { .start = kp_state_sp(state),
				       .bytes = sample->user.stack,
				       .size = sample->user.stack_size,
				       .word = state->abi->word };
	/* The user part of the callchain is a marker, the pc, and then the return addresses. */
	for (size_t i = 2; i < sample->callchain_length; i++) {
		if (sample->callchain[i - 2] == PERF_CONTEXT_USER) {
			kp_stack_add_records(&stack, state, sample->callchain + i,
					     sample->callchain_length - i);
			break;
		}
	}
	return stack;
}

uint64_t kp_stack_copy_end(const struct kp_user_state *user)
{
	struct kp_frame_state state;
	return kp_load_sampled_registers(user, &state) ? kp_state_sp(&state) + user->stack_size : 0;
}
