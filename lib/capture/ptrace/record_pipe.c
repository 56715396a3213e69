#include "capture/ptrace/record_pipe.h"

#include "capture/tracee/regs.h"

enum {
	MAX_BUFFER_FOR_SAMPLES = 8 << 20,
	MAX_BUFFER = 16 << 20, /* higher, because later samples need the other records */
	READ_SIZE = 1 << 20,
	REGISTERS_SIZE = KP_SAMPLED_REGISTERS * sizeof(uint64_t),
};

struct message {
	size_t size; /* including the payload that follows; a multiple of 8 */
	struct kp_record record;
};

void kp_record_pipe_deinit(struct kp_record_pipe *pipe)
{
	kp_close(&pipe->fd);
	kp_vec_deinit(&pipe->bytes);
}

static void consume(struct kp_record_pipe *pipe, size_t size)
{
	pipe->bytes.count -= size;
	if (size)
		memmove(pipe->bytes.items, pipe->bytes.items + size, pipe->bytes.count);
}

static bool append_message(struct kp_record_pipe *pipe, const struct kp_record *record)
{
	bool is_sample = record->kind == KP_RECORD_SAMPLE;
	const struct kp_user_state *user = &record->sample.user;
	const char *text = record->kind == KP_RECORD_MMAP   ? record->mmap.path
			   : record->kind == KP_RECORD_COMM ? record->comm.text
							    : "";
	bool has_stack = is_sample && user->registers;
	size_t chain_size = has_stack ? record->sample.callchain_length * sizeof(uint64_t) : 0;
	size_t size = has_stack ? REGISTERS_SIZE + chain_size + user->stack_size : strlen(text) + 1;
	struct message message = { sizeof message + (size + 7) / 8 * 8, *record };
	if (pipe->bytes.count > (is_sample ? MAX_BUFFER_FOR_SAMPLES : MAX_BUFFER) ||
	    !kp_vec_reserve(&pipe->bytes, message.size))
		return false;

	uint8_t *to = mempcpy(pipe->bytes.items + pipe->bytes.count, &message, sizeof message);
	if (has_stack) {
		to = mempcpy(to, user->registers, REGISTERS_SIZE);
		if (chain_size)
			to = mempcpy(to, record->sample.callchain, chain_size);
		memcpy(to, user->stack, user->stack_size);
	} else {
		memcpy(to, text, size);
	}
	pipe->bytes.count += message.size;
	return true;
}

bool kp_record_pipe_put(struct kp_record_pipe *pipe, const struct kp_record *record)
{
	if (pipe->dropped) {
		struct kp_record lost = { .kind = KP_RECORD_LOST, .time = record->time };
		pipe->dropped = !append_message(pipe, &lost);
	}
	bool stored = !pipe->dropped && append_message(pipe, record);
	pipe->dropped |= !stored && record->kind != KP_RECORD_SAMPLE;
	return stored;
}

void kp_record_pipe_flush(struct kp_record_pipe *pipe)
{
	ssize_t sent =
		pipe->bytes.count ? write(pipe->fd, pipe->bytes.items, pipe->bytes.count) : 0;
	if (sent < 0 && errno != EAGAIN)
		kp_close(&pipe->fd);
	consume(pipe, pipe->fd < 0 ? pipe->bytes.count : sent < 0 ? 0 : (size_t)sent);
}

static struct kp_record parse_message(const struct message *message)
{
	struct kp_record record = message->record;
	const void *payload = message + 1;
	if (record.kind == KP_RECORD_MMAP) {
		record.mmap.path = payload;
	} else if (record.kind == KP_RECORD_COMM) {
		record.comm.text = payload;
	} else if (record.kind == KP_RECORD_SAMPLE && record.sample.user.registers) {
		struct kp_sample *sample = &record.sample;
		sample->user.registers = payload;
		sample->callchain = sample->user.registers + KP_SAMPLED_REGISTERS;
		sample->user.stack =
			(const uint8_t *)(sample->callchain + sample->callchain_length);
	}
	return record;
}

int kp_record_pipe_receive(struct kp_record_pipe *pipe, struct kp_record_sink sink,
			   struct kp_error *err)
{
	if (!kp_vec_reserve(&pipe->bytes, READ_SIZE))
		return kp_no_memory(err);
	ssize_t got = read(pipe->fd, pipe->bytes.items + pipe->bytes.count, READ_SIZE);
	if (got == 0 || (got < 0 && errno != EAGAIN))
		kp_close(&pipe->fd);
	pipe->bytes.count += got > 0 ? (size_t)got : 0;

	size_t at = 0;
	int status = 0;
	while (!status && pipe->bytes.count - at >= sizeof(struct message)) {
		const struct message *message = (const void *)(pipe->bytes.items + at);
		if (pipe->bytes.count - at < message->size)
			break;
		struct kp_record record = parse_message(message);
		status = sink.handle(sink.context, &record, err);
		at += message->size;
	}
	consume(pipe, at);
	return status;
}
