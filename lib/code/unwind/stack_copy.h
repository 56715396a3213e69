/* stack_copy.h - what a sample has of a thread's stack.
 *
 * That is a copy of the bytes above the stack pointer, and the return addresses that the kernel
 * found by following the frame pointer. The chain of frame pointers may go on beyond the copy, or
 * on another stack. A frame record there (a saved frame pointer and a return address) can be read
 * like the copy. The kernel does not say where the records are, so all but the first are given
 * addresses that no process can have.
 */
#ifndef KP_CODE_UNWIND_STACK_COPY_H
#define KP_CODE_UNWIND_STACK_COPY_H

#include "code/unwind/frame_state.h"

struct kp_frame_records {
	const uint64_t *return_addresses; /* innermost first */
	size_t count;
	uint64_t first; /* the address of the first record */
};

struct kp_stack_copy {
	uint64_t start;
	const uint8_t *bytes;
	uint64_t size;
	uint8_t word;
	struct kp_frame_records beyond; /* those that are not in the copy */
	uint64_t missed;                /* the address of the first read that failed, or 0 */
};

/* Sets stack->beyond from the whole chain, which starts at the frame pointer of `state`. */
void kp_stack_add_records(struct kp_stack_copy *stack, const struct kp_frame_state *state,
			  const uint64_t *return_addresses, size_t count);

bool kp_stack_read(struct kp_stack_copy *stack, uint64_t address, uint64_t *word);

static inline bool kp_stack_has(const struct kp_stack_copy *stack, uint64_t address)
{
	return address - stack->start < stack->size;
}

#endif
