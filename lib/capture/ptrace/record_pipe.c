#include "capture/ptrace/record_pipe.h"

#include "capture/ptrace/regs.h"

enum {
	ROOM_FOR_SAMPLES = 8 << 20,
	ROOM = 16 << 20, /* without the other records, later samples could not be placed */
	READ_SIZE = 1 << 20,
	REGISTERS_SIZE = KP_SAMPLED_REGISTERS * sizeof(uint64_t),
};

struct envelope {
	size_t size; /* with what follows; a multiple of 8 */
	struct kp_record record;
};

void kp_record_pipe_deinit(struct kp_record_pipe *mailbox)
{
	kp_close(&mailbox->fd);
	kp_vec_deinit(&mailbox->bytes);
}

static void consume(struct kp_record_pipe *mailbox, size_t size)
{
	mailbox->bytes.count -= size;
	if (size)
		memmove(mailbox->bytes.items, mailbox->bytes.items + size, mailbox->bytes.count);
}

static bool enclose(struct kp_record_pipe *outbox, const struct kp_record *record)
{
	bool is_sample = record->kind == KP_RECORD_SAMPLE;
	const struct kp_user_state *user = &record->sample.user;
	const char *text = record->kind == KP_RECORD_MMAP   ? record->mmap.path
			   : record->kind == KP_RECORD_COMM ? record->comm.text
							    : "";
	bool has_stack = is_sample && user->registers;
	size_t size = has_stack ? REGISTERS_SIZE + user->stack_size : strlen(text) + 1;
	struct envelope envelope = { sizeof envelope + (size + 7) / 8 * 8, *record };
	if (outbox->bytes.count > (is_sample ? ROOM_FOR_SAMPLES : ROOM) ||
	    !kp_vec_reserve(&outbox->bytes, envelope.size))
		return false;

	uint8_t *to =
		mempcpy(outbox->bytes.items + outbox->bytes.count, &envelope, sizeof envelope);
	if (has_stack)
		memcpy(mempcpy(to, user->registers, REGISTERS_SIZE), user->stack, user->stack_size);
	else
		memcpy(to, text, size);
	outbox->bytes.count += envelope.size;
	return true;
}

bool kp_record_pipe_put(struct kp_record_pipe *outbox, const struct kp_record *record)
{
	if (outbox->missing)
		outbox->missing = !enclose(outbox, &(struct kp_record){ .kind = KP_RECORD_LOST,
									.time = record->time });
	bool posted = !outbox->missing && enclose(outbox, record);
	outbox->missing |= !posted && record->kind != KP_RECORD_SAMPLE;
	return posted;
}

void kp_record_pipe_flush(struct kp_record_pipe *outbox)
{
	ssize_t sent = outbox->bytes.count
			       ? write(outbox->fd, outbox->bytes.items, outbox->bytes.count)
			       : 0;
	if (sent < 0 && errno != EAGAIN)
		kp_close(&outbox->fd);
	consume(outbox, outbox->fd < 0 ? outbox->bytes.count : sent < 0 ? 0 : (size_t)sent);
}

static struct kp_record open_envelope(const struct envelope *envelope)
{
	struct kp_record record = envelope->record;
	const void *enclosed = envelope + 1;
	if (record.kind == KP_RECORD_MMAP) {
		record.mmap.path = enclosed;
	} else if (record.kind == KP_RECORD_COMM) {
		record.comm.text = enclosed;
	} else if (record.kind == KP_RECORD_SAMPLE && record.sample.user.registers) {
		record.sample.user.registers = enclosed;
		record.sample.user.stack = (const uint8_t *)enclosed + REGISTERS_SIZE;
	}
	return record;
}

int kp_record_pipe_receive(struct kp_record_pipe *inbox, struct kp_record_sink sink,
			   struct kp_error *err)
{
	if (!kp_vec_reserve(&inbox->bytes, READ_SIZE))
		return kp_no_memory(err);
	ssize_t got = read(inbox->fd, inbox->bytes.items + inbox->bytes.count, READ_SIZE);
	if (got == 0 || (got < 0 && errno != EAGAIN))
		kp_close(&inbox->fd);
	inbox->bytes.count += got > 0 ? (size_t)got : 0;

	size_t at = 0;
	int status = 0;
	while (!status && inbox->bytes.count - at >= sizeof(struct envelope)) {
		const struct envelope *envelope = (const void *)(inbox->bytes.items + at);
		if (inbox->bytes.count - at < envelope->size)
			break;
		struct kp_record record = open_envelope(envelope);
		status = sink.handle(sink.context, &record, err);
		at += envelope->size;
	}
	consume(inbox, at);
	return status;
}
