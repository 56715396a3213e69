#include "capture/perfdata/accounting.h"

#include "base/macros.h"

struct entry {
	struct entry_key {
		uint64_t id, owner; /* a counter id and a tid; or an event and a CPU or tid */
	} key;
	uint64_t value;
};

void kp_perfdata_accounting_init(struct kp_perfdata_accounting *acct,
				 struct kp_recording *recording, const struct kp_decoder *decoder,
				 struct kp_record_sink sink)
{
	*acct = (struct kp_perfdata_accounting){ .recording = recording,
						 .decoder = decoder,
						 .sink = sink };
	acct->counters = kp_dense_map_make(sizeof(struct entry_key), sizeof(struct entry));
	acct->throttles = acct->counters;
}

void kp_perfdata_accounting_deinit(struct kp_perfdata_accounting *acct)
{
	kp_dense_map_deinit(&acct->counters);
	kp_dense_map_deinit(&acct->throttles);
}

static int deliver_group(struct kp_perfdata_accounting *acct, const struct kp_record *leader,
			 struct kp_error *err)
{
	struct kp_counter_values values = leader->sample.counters;
	/* Each thread that inherits a counter counts from zero. */
	uint32_t thread =
		acct->recording->events.items[leader->event].attr.inherit ? leader->tid : 0;
	struct kp_record member = *leader;
	for (size_t i = 0; i < values.count; i++) {
		const uint64_t *words = values.words + i * values.stride;
		if (!kp_decoder_event_of(acct->decoder, words[values.id_at], &member.event))
			continue;
		struct entry *last = kp_dense_map_insert(
			&acct->counters, &(struct entry_key){ words[values.id_at], thread });
		if (!last)
			return kp_no_memory(err);
		member.sample.period = words[0] < last->value ? words[0] : words[0] - last->value;
		last->value = words[0];
		if (member.sample.period && acct->sink.handle(acct->sink.context, &member, err))
			return -1;
	}
	return 0;
}

static int deliver_sample(struct kp_perfdata_accounting *acct, const struct kp_record *record,
			  struct kp_error *err)
{
	struct kp_recording *recording = acct->recording;
	acct->samples++;
	if (!recording->first_sample || (record->time && record->time < recording->first_sample))
		recording->first_sample = record->time;
	recording->last_sample = KP_MAX(recording->last_sample, record->time);
	return record->sample.counters.count ? deliver_group(acct, record, err)
					     : acct->sink.handle(acct->sink.context, record, err);
}

static bool count_throttle(struct kp_perfdata_accounting *acct, const struct kp_record *record)
{
	struct kp_recorded_event *event = &acct->recording->events.items[record->event];
	struct entry_key key = { record->event,
				 record->cpu == KP_UNKNOWN_CPU ? record->tid : record->cpu };
	struct entry *since = kp_dense_map_insert(&acct->throttles, &key);
	if (!since)
		return false;
	/* An idle CPU is often throttled, because its tick stops, but no samples are missed. */
	bool has_tid = event->attr.sample_id_all && (event->attr.sample_type & PERF_SAMPLE_TID);
	bool begins = record->kind == KP_RECORD_THROTTLE && (record->tid != 0 || !has_tid);
	event->throttles += begins;
	if (record->kind == KP_RECORD_UNTHROTTLE && since->value)
		event->throttled += kp_sub_sat(record->time, since->value);
	since->value = begins ? record->time : 0;
	return true;
}

/* The kernel charges an overflow to the next event that writes to the ring buffer, even a dummy.
 * Since Linux 6.1, perf ends the file with each event's true loss, in records that have no time. */
static void count_loss(struct kp_perfdata_accounting *acct, const struct kp_record *record)
{
	if (record->kind == KP_RECORD_LOST_SAMPLES) {
		acct->recording->events.items[record->event].lost += record->lost;
		acct->overflows_restated |= !record->time;
		return;
	}
	acct->overflowed += record->lost;
	if (!kp_recorded_event_is_dummy(&acct->recording->events.items[record->event]))
		acct->overflowed_event = record->event;
}

int kp_perfdata_account(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct kp_perfdata_accounting *acct = context;
	bool late = record->time && record->time < acct->latest;
	acct->latest = KP_MAX(acct->latest, record->time);
	switch (record->kind) {
	case KP_RECORD_SAMPLE:
		return deliver_sample(acct, record, err);
	case KP_RECORD_KERNEL_MMAP:
		return kp_recording_add_kernel_map(acct->recording, &record->mmap)
			       ? 0
			       : kp_no_memory(err);
	case KP_RECORD_THROTTLE:
	case KP_RECORD_UNTHROTTLE:
		return count_throttle(acct, record) ? 0 : kp_no_memory(err);
	case KP_RECORD_SWITCH:
		return 0;
	case KP_RECORD_LOST:
	case KP_RECORD_LOST_SAMPLES:
		count_loss(acct, record);
		break;
	default:
		acct->out_of_order += late;
	}
	return acct->sink.handle(acct->sink.context, record, err);
}

void kp_perfdata_accounting_finish(struct kp_perfdata_accounting *acct)
{
	if (acct->overflowed && !acct->overflows_restated)
		acct->recording->events.items[acct->overflowed_event].lost += acct->overflowed;
}
