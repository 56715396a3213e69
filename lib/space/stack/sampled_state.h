/* sampled_state.h - the registers and the stack that a sample has of a thread's user state. */
#ifndef KP_SPACE_STACK_SAMPLED_STATE_H
#define KP_SPACE_STACK_SAMPLED_STATE_H

#include "capture/sys/record.h"
#include "code/unwind/stack_copy.h"

/* False if the pc or the stack pointer is missing, or the processor is not supported. */
bool kp_load_sampled_registers(const struct kp_user_state *user, struct kp_frame_state *state);

/* `state` has the sample's registers. The result points into the sample. */
struct kp_stack_copy kp_sampled_stack(const struct kp_sample *sample,
				      const struct kp_frame_state *state);

/* Returns the address in the process at which the stack copy ends, or 0 if it is unknown. */
uint64_t kp_stack_copy_end(const struct kp_user_state *user);

#endif
