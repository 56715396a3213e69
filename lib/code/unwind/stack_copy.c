#include "code/unwind/stack_copy.h"

/* The records after the first are this far apart, so that no frame reaches the next. */
static const uint64_t record_distance = UINT64_C(1) << 32;
static const uint64_t record_base = UINT64_C(1) << 62;

static bool read_copy(const struct kp_stack_copy *stack, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - stack->start;
	if (offset >= stack->size || stack->size - offset < stack->word)
		return false;
	if (stack->word == sizeof *word) {
		memcpy(word, stack->bytes + offset, sizeof *word);
		return true;
	}
	uint32_t half;
	memcpy(&half, stack->bytes + offset, sizeof half);
	*word = half;
	return true;
}

static uint64_t record_address(const struct kp_frame_records *records, size_t index)
{
	return index ? record_base + index * record_distance : records->first;
}

static bool read_record(const struct kp_stack_copy *stack, uint64_t address, uint64_t *word)
{
	const struct kp_frame_records *records = &stack->beyond;
	size_t index = address < record_base ? 0 : (address - record_base) / record_distance;
	if (index >= records->count)
		return false;
	uint64_t offset = address - record_address(records, index);
	*word = offset ? records->return_addresses[index] : record_address(records, index + 1);
	return offset == 0 || offset == stack->word;
}

bool kp_stack_read(struct kp_stack_copy *stack, uint64_t address, uint64_t *word)
{
	if (read_copy(stack, address, word) || read_record(stack, address, word))
		return true;
	stack->missed = stack->missed ?: address;
	return false;
}

void kp_stack_add_records(struct kp_stack_copy *stack, const struct kp_frame_state *state,
			  const uint64_t *return_addresses, size_t count)
{
	uint64_t record;
	if (!kp_state_get(state, state->abi->fp, &record))
		return;
	for (size_t i = 0; i < count; i++) {
		uint64_t copied;
		if (!read_copy(stack, record + stack->word, &copied)) {
			stack->beyond = (struct kp_frame_records){ return_addresses + i, count - i,
								   record };
			return;
		}
		/* The kernel may have started from other registers. */
		if ((copied ^ return_addresses[i]) & state->address_mask ||
		    !read_copy(stack, record, &record))
			return;
	}
}
