#include "capture/perfdata/accounting.h"

#include "base/macros.h"

struct mark {
	struct mark_key {
		uint64_t what, where;
	} key;
	uint64_t value;
};

struct kp_perfdata_accounting kp_perfdata_accounting_make(struct kp_recording *recording,
							  const struct kp_decoder *decoder,
							  struct kp_record_sink sink)
{
	struct kp_dense_map marks = kp_dense_map_make(sizeof(struct mark_key), sizeof(struct mark));
	return (struct kp_perfdata_accounting){ .recording = recording,
						.decoder = decoder,
						.sink = sink,
						.counters = marks,
						.throttles = marks };
}

void kp_perfdata_accounting_deinit(struct kp_perfdata_accounting *relay)
{
	kp_dense_map_deinit(&relay->counters);
	kp_dense_map_deinit(&relay->throttles);
}

static int pass_members(struct kp_perfdata_accounting *relay, const struct kp_record *leader,
			struct kp_error *err)
{
	struct kp_counter_values values = leader->sample.counters;
	/* Each thread that inherits a counter counts from zero. */
	uint32_t thread =
		relay->recording->events.items[leader->event].attr.inherit ? leader->tid : 0;
	struct kp_record member = *leader;
	for (size_t i = 0; i < values.count; i++) {
		const uint64_t *words = values.words + i * values.stride;
		if (!kp_decoder_event_of(relay->decoder, words[values.id_at], &member.event))
			continue;
		struct mark *last = kp_dense_map_insert(
			&relay->counters, &(struct mark_key){ words[values.id_at], thread });
		if (!last)
			return kp_no_memory(err);
		member.sample.period = words[0] < last->value ? words[0] : words[0] - last->value;
		last->value = words[0];
		if (member.sample.period && relay->sink.handle(relay->sink.context, &member, err))
			return -1;
	}
	return 0;
}

static int pass_sample(struct kp_perfdata_accounting *relay, const struct kp_record *record,
		       struct kp_error *err)
{
	struct kp_recording *recording = relay->recording;
	relay->samples++;
	if (!recording->first_sample || (record->time && record->time < recording->first_sample))
		recording->first_sample = record->time;
	recording->last_sample = KP_MAX(recording->last_sample, record->time);
	return record->sample.counters.count ? pass_members(relay, record, err)
					     : relay->sink.handle(relay->sink.context, record, err);
}

static bool count_throttle(struct kp_perfdata_accounting *relay, const struct kp_record *record)
{
	struct kp_recorded_event *event = &relay->recording->events.items[record->event];
	struct mark_key key = { record->event,
				record->cpu == KP_UNKNOWN_CPU ? record->tid : record->cpu };
	struct mark *since = kp_dense_map_insert(&relay->throttles, &key);
	if (!since)
		return false;
	bool begins = record->kind == KP_RECORD_THROTTLE;
	event->throttles += begins;
	if (!begins && since->value)
		event->throttled += kp_sub_sat(record->time, since->value);
	since->value = begins ? record->time : 0;
	return true;
}

/* A ring's overflow is charged to whichever event writes there next, though it be one that takes
 * no samples. Since Linux 6.1 perf ends by stating each event's true part, in records with no time.
 */
static void count_loss(struct kp_perfdata_accounting *relay, const struct kp_record *record)
{
	if (record->kind == KP_RECORD_LOST_SAMPLES) {
		relay->recording->events.items[record->event].lost += record->lost;
		relay->overflows_restated |= !record->time;
		return;
	}
	relay->overflowed += record->lost;
	if (!kp_recorded_event_is_dummy(&relay->recording->events.items[record->event]))
		relay->overflowed_event = record->event;
}

static int handle(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct kp_perfdata_accounting *relay = context;
	bool late = record->time && record->time < relay->latest;
	relay->latest = KP_MAX(relay->latest, record->time);
	switch (record->kind) {
	case KP_RECORD_SAMPLE:
		return pass_sample(relay, record, err);
	case KP_RECORD_KERNEL_MMAP:
		return kp_recording_add_kernel_map(relay->recording, &record->mmap)
			       ? 0
			       : kp_no_memory(err);
	case KP_RECORD_THROTTLE:
	case KP_RECORD_UNTHROTTLE:
		return count_throttle(relay, record) ? 0 : kp_no_memory(err);
	case KP_RECORD_SWITCH:
		return 0;
	case KP_RECORD_LOST:
	case KP_RECORD_LOST_SAMPLES:
		count_loss(relay, record);
		break;
	default:
		relay->late_changes += late;
	}
	return relay->sink.handle(relay->sink.context, record, err);
}

struct kp_record_sink kp_perfdata_accounting_sink(struct kp_perfdata_accounting *relay)
{
	return (struct kp_record_sink){ handle, relay };
}

void kp_perfdata_accounting_finish(struct kp_perfdata_accounting *relay)
{
	if (relay->overflowed && !relay->overflows_restated)
		relay->recording->events.items[relay->overflowed_event].lost += relay->overflowed;
}
