/* records.c - fuzz the decoder. An input is the attributes of an event, and then one record. */
#include "capture/ring/decode.h"
#include "fuzz.h"

KP_DEFINE_CLEANUP(struct kp_decoder, kp_decoder_destroy)

static struct perf_event_attr read_attr(struct kp_cursor *in, uint64_t flags)
{
	struct perf_event_attr attr = { .sample_id_all = flags & 1,
					.freq = flags >> 1 & 1,
					.build_id = flags >> 2 & 1 };
	attr.sample_type = kp_cursor_u32(in);
	attr.branch_sample_type = kp_cursor_u32(in);
	attr.read_format = kp_cursor_u8(in);
	attr.sample_period = kp_cursor_u8(in);
	attr.sample_regs_user = kp_cursor_u16(in);
	attr.sample_regs_intr = kp_cursor_u8(in);
	return attr;
}

static void touch_sample(const struct kp_sample *sample)
{
	const size_t word = sizeof(uint64_t);
	const struct kp_counter_values *counters = &sample->counters;
	insist(sample->period);
	insist(!counters->count || counters->id_at < counters->stride);
	digest(counters->words, word * counters->count * counters->stride);
	digest(sample->callchain, word * sample->callchain_length);
	digest(sample->raw, sample->raw_size);
	digest(sample->user.stack, sample->user.stack_size);
	digest(sample->user.registers,
	       word * (size_t)__builtin_popcountll(sample->user.register_mask));
}

static void touch(const struct kp_record *record)
{
	switch (record->kind) {
	case KP_RECORD_SAMPLE:
		touch_sample(&record->sample);
		break;
	case KP_RECORD_MMAP:
	case KP_RECORD_KERNEL_MMAP:
		insist(record->kind == KP_RECORD_KERNEL_MMAP ||
		       record->mmap.start < record->mmap.end);
		digest(record->mmap.path, strlen(record->mmap.path));
		break;
	case KP_RECORD_COMM:
		digest(record->comm.text, strlen(record->comm.text));
		break;
	case KP_RECORD_KSYMBOL:
		digest(record->ksymbol.name, strlen(record->ksymbol.name));
		break;
	case KP_RECORD_CGROUP:
		digest(record->cgroup.path, strlen(record->cgroup.path));
		break;
	default:
		break;
	}
}

FUZZ(in)
{
	uint8_t flags = kp_cursor_u8(&in);
	struct perf_event_attr attr = read_attr(&in, flags);
	KP_AUTO(kp_decoder_destroy_p) struct kp_decoder *decoder = kp_decoder_create();
	insist(decoder && kp_decoder_add(decoder, 1, &attr, 0, 0));
	if (flags >> 3 & 1)
		kp_decoder_assume(decoder, &attr, flags >> 4 & 1);

	/* Copy the record, so that it is aligned and ASan catches a read past its end. */
	size_t size = in.left;
	KP_AUTO_FREE void *bytes = malloc(size ?: 1);
	insist(bytes);
	kp_cursor_read(&in, bytes, size);
	struct kp_record record;
	uint64_t time;
	bool is_timed = kp_decode_time(decoder, bytes, size, &time);
	if (kp_decode(decoder, bytes, size, &record)) {
		insist(is_timed && time == record.time);
		touch(&record);
	}
}
