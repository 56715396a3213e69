#include "capture/perfdata/stream.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/events/event.h"
#include "capture/perfdata/accounting.h"
#include "capture/perfdata/framing.h"
#include "capture/ring/ordered_events.h"

/* The records that are perf's own, not the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_STAT = 76,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_PADDED = 83,
	RECORD_IMPLAUSIBLE = 256, /* this and above */
};

enum {
	UPDATE_OF_NAME = 2,
	UNPACKED_CHUNK_SIZE = 128 << 10,
	MOST_EXPANSION = 8192,
	SPARE_EXPANSION = 64 << 20,

	/* For records that wait for their round to end. A CPU's ring is most often 512 KiB. */
	ROOM_FOR_EACH_CPU = 2 << 20,
	LEAST_ROOM = 16 << 20,
	MOST_ROOM = 512 << 20,
};

struct kp_perfdata_stream {
	struct kp_recording *recording;
	struct kp_decoder *decoder;
	struct kp_ordered_events queue;
	struct kp_perfdata_accounting relay;
	size_t ids;
	uint64_t samples; /* that were seen, readable or not */
	uint64_t horizon; /* of the next round */
	bool timeless;    /* some records have no time, so all keep the order of the file */
	bool crowded;     /* some had to go before their round ended */
	bool has_rounds;
	const char *damage;

	ZSTD_DStream *unpacker; /* one stream runs through all the compressed records */
	uint64_t packed_size, unpacked_size;
	struct kp_framing plain, unpacked;
	uint8_t chunk[UNPACKED_CHUNK_SIZE];
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct kp_perfdata_stream *kp_perfdata_stream_create(struct kp_recording *recording,
						     struct kp_record_sink sink)
{
	KP_AUTO(kp_perfdata_stream_destroy_p)
	struct kp_perfdata_stream *playback = calloc(1, sizeof *playback);
	if (!playback)
		return NULL;
	playback->recording = recording;
	playback->decoder = kp_decoder_create();
	playback->relay = kp_perfdata_accounting_make(recording, playback->decoder, sink);
	return playback->decoder ? KP_TAKE(playback) : NULL;
}

void kp_perfdata_stream_destroy(struct kp_perfdata_stream *playback)
{
	if (!playback)
		return;
	ZSTD_freeDStream(playback->unpacker);
	kp_perfdata_accounting_deinit(&playback->relay);
	kp_ordered_events_deinit(&playback->queue);
	kp_decoder_destroy(playback->decoder);
	free(playback);
}

/* The kernel turns a clock's frequency into a period, so a sample need not state it. */
static struct perf_event_attr as_sampled(struct perf_event_attr attr)
{
	if (kp_attr_is_clock(&attr) && attr.freq && attr.sample_freq) {
		attr.sample_period = KP_SECOND / attr.sample_freq;
		attr.freq = 0;
	}
	return attr;
}

int kp_perfdata_stream_add_event(struct kp_perfdata_stream *playback, struct kp_cursor attr,
				 struct kp_cursor ids, struct kp_error *err)
{
	struct kp_recording *recording = playback->recording;
	struct kp_recorded_event event = { 0 };
	uint32_t index = (uint32_t)recording->events.count;
	playback->ids += ids.left / sizeof(uint64_t);
	if (attr.left < PERF_ATTR_SIZE_VER0 ||
	    !kp_cursor_read(&attr, &event.attr, KP_MIN(attr.left, sizeof event.attr)))
		return kp_fail(err, 0, "the description of an event is damaged");
	if (index == KP_MAX_RECORDED_EVENTS || playback->ids > KP_MAX_RECORDED_IDS)
		return kp_fail(err, 0, "it has more than %d events, or %d descriptors",
			       KP_MAX_RECORDED_EVENTS, KP_MAX_RECORDED_IDS);
	if (index && !kp_events_can_mix(&recording->events.items[0].attr, &event.attr))
		return kp_fail(err, 0, "its samples do not say which of its events they are of");
	if (!kp_vec_push(&recording->events, event))
		return kp_no_memory(err);

	struct perf_event_attr sampled = as_sampled(event.attr);
	while (ids.left >= sizeof(uint64_t)) {
		if (!kp_decoder_add(playback->decoder, kp_cursor_u64(&ids), &sampled, index, 0))
			return kp_no_memory(err);
	}
	struct perf_event_attr first = as_sampled(recording->events.items[0].attr);
	kp_decoder_assume(playback->decoder, &first, index == 0);
	playback->timeless |= !sampled.sample_id_all || !(sampled.sample_type & PERF_SAMPLE_TIME);
	return 0;
}

static int release(struct kp_perfdata_stream *playback, uint64_t horizon, struct kp_error *err)
{
	return kp_ordered_events_flush(&playback->queue, playback->decoder, horizon,
				       kp_perfdata_accounting_sink(&playback->relay), err);
}

/* Whatever is no newer than a record of the round before has been written by now. */
static int end_round(struct kp_perfdata_stream *playback, struct kp_error *err)
{
	struct kp_ordered_events *queue = &playback->queue;
	playback->has_rounds = true;
	/* Each release looks at all that wait, so a round with nothing in it must cost nothing. */
	if (queue->words.count == queue->admitted)
		return 0;
	int status = release(playback, playback->horizon, err);
	playback->horizon = queue->newest + 1;
	return status;
}

static size_t room(const struct kp_perfdata_stream *playback)
{
	size_t wanted = (size_t)playback->recording->cpu_count * ROOM_FOR_EACH_CPU;
	return playback->has_rounds ? MOST_ROOM
				    : KP_MIN(KP_MAX(wanted, (size_t)LEAST_ROOM), (size_t)MOST_ROOM);
}

static int pass_at_once(struct kp_perfdata_stream *playback, struct kp_cursor bytes,
			struct kp_error *err)
{
	struct kp_record_sink sink = kp_perfdata_accounting_sink(&playback->relay);
	struct kp_record record;
	memcpy(playback->aligned, bytes.at, bytes.left);
	return kp_decode(playback->decoder, playback->aligned, bytes.left, &record)
		       ? sink.handle(sink.context, &record, err)
		       : 0;
}

static int take_kernel_record(struct kp_perfdata_stream *playback, struct kp_cursor record,
			      struct kp_error *err)
{
	if (playback->timeless || record.left % sizeof(uint64_t))
		return pass_at_once(playback, record, err);
	if (!kp_ordered_events_append(&playback->queue, record.at, record.left))
		return kp_no_memory(err);
	if (playback->queue.words.count * sizeof(uint64_t) < room(playback))
		return 0;
	playback->crowded = true;
	return kp_ordered_events_flush_half(&playback->queue, playback->decoder,
					    kp_perfdata_accounting_sink(&playback->relay), err);
}

static int take_attr(struct kp_perfdata_stream *playback, struct kp_cursor body,
		     struct kp_error *err)
{
	struct kp_cursor ahead = body;
	kp_cursor_u32(&ahead);
	uint32_t size = kp_cursor_u32(&ahead) ?: PERF_ATTR_SIZE_VER0;
	struct kp_cursor attr = kp_cursor_make(kp_cursor_take(&body, size), size);
	return kp_perfdata_stream_add_event(playback, attr, body, err);
}

static bool update_event(struct kp_perfdata_stream *playback, struct kp_cursor body)
{
	struct kp_recording *recording = playback->recording;
	uint64_t what = kp_cursor_u64(&body);
	uint64_t id = kp_cursor_u64(&body);
	const char *name = kp_cursor_string(&body);
	uint32_t event;
	if (what != UPDATE_OF_NAME || !name || !kp_decoder_event_of(playback->decoder, id, &event))
		return true;
	recording->events.items[event].name = kp_intern(recording->strings, name);
	return recording->events.items[event].name;
}

/* False if memory ran out. */
static bool take_description(struct kp_perfdata_stream *playback, uint32_t type,
			     struct kp_cursor record, struct kp_cursor body)
{
	struct kp_recording *recording = playback->recording;
	recording->has_trace |= type == RECORD_AUXTRACE_INFO || type == RECORD_AUXTRACE;
	recording->has_counts |= type == RECORD_STAT;
	switch (type) {
	case RECORD_EVENT_TYPE:
		return kp_recording_add_event_types(recording, body);
	case RECORD_BUILD_ID:
		return kp_recording_add_build_ids(recording, record);
	case RECORD_EVENT_UPDATE:
		return update_event(playback, body);
	case RECORD_FEATURE: {
		uint64_t number = kp_cursor_u64(&body);
		return kp_recording_add_feature(recording, number, body);
	}
	default:
		return true;
	}
}

/* Takes records until the bytes run out, or up to one that is compressed. Then *packed is what that
 * one holds, and the rest stay in *in. */
static int take_records(struct kp_perfdata_stream *playback, struct kp_framing *splitter,
			struct kp_cursor *in, struct kp_cursor *packed, struct kp_error *err)
{
	int status = 0;
	*packed = (struct kp_cursor){ 0 };
	for (struct kp_cursor record; !status && !playback->damage && !packed->at &&
				      kp_framing_next(splitter, in, &record);) {
		struct kp_cursor body = record;
		struct perf_event_header header = { 0 };
		kp_cursor_read(&body, &header, sizeof header);
		playback->samples += header.type == PERF_RECORD_SAMPLE;
		if (!header.type || header.type >= RECORD_IMPLAUSIBLE) {
			playback->damage = "what follows is no record";
		} else if (header.type < RECORD_ATTR) {
			status = take_kernel_record(playback, record, err);
		} else if (header.type == RECORD_FINISHED_ROUND) {
			status = end_round(playback, err);
		} else if (header.type == RECORD_ATTR) {
			status = take_attr(playback, body, err);
		} else if (header.type == RECORD_COMPRESSED) {
			*packed = body;
		} else if (header.type == RECORD_COMPRESSED_PADDED) {
			uint64_t size = kp_cursor_u64(&body);
			*packed = kp_cursor_make(body.at, KP_MIN(size, (uint64_t)body.left));
		} else if (!take_description(playback, header.type, record, body)) {
			status = kp_no_memory(err);
		} else if (header.type == RECORD_TRACING_DATA) {
			splitter->to_skip = kp_cursor_u32(&body);
		} else if (header.type == RECORD_AUXTRACE) {
			splitter->to_skip = kp_cursor_u64(&body);
		}
	}
	if (splitter->stuck)
		playback->damage = "a record has an impossible size";
	return status;
}

static int unpack(struct kp_perfdata_stream *playback, struct kp_cursor packed,
		  struct kp_error *err)
{
	playback->unpacker = playback->unpacker ?: ZSTD_createDStream();
	if (!playback->unpacker)
		return kp_no_memory(err);
	playback->packed_size += packed.left;
	ZSTD_inBuffer input = { packed.at, packed.left, 0 };
	for (bool full = false; !playback->damage && (full || input.pos < input.size);) {
		ZSTD_outBuffer output = { playback->chunk, sizeof playback->chunk, 0 };
		bool failed =
			ZSTD_isError(ZSTD_decompressStream(playback->unpacker, &output, &input));
		full = output.pos == output.size;
		playback->unpacked_size += output.pos;
		if (playback->unpacked_size >
		    SPARE_EXPANSION + MOST_EXPANSION * playback->packed_size)
			return kp_fail(err, 0,
				       "its records unpack to more than %d times their size",
				       MOST_EXPANSION);

		struct kp_cursor bytes = kp_cursor_make(playback->chunk, failed ? 0 : output.pos);
		struct kp_cursor nested;
		if (take_records(playback, &playback->unpacked, &bytes, &nested, err))
			return -1;
		if (failed || nested.at)
			playback->damage = "a compressed record cannot be unpacked";
	}
	return 0;
}

int kp_perfdata_stream_feed(struct kp_perfdata_stream *playback, struct kp_cursor bytes,
			    struct kp_error *err)
{
	struct kp_cursor packed;
	do {
		if (take_records(playback, &playback->plain, &bytes, &packed, err) ||
		    (packed.at && unpack(playback, packed, err)))
			return -1;
	} while (packed.at);
	return 0;
}

const char *kp_perfdata_stream_damage(const struct kp_perfdata_stream *playback)
{
	return playback->damage;
}

int kp_perfdata_stream_finish(struct kp_perfdata_stream *playback, struct kp_error *err)
{
	if (!playback->damage &&
	    (kp_framing_is_midway(&playback->plain) || kp_framing_is_midway(&playback->unpacked)))
		playback->damage = "the last record is cut short";
	if (release(playback, UINT64_MAX, err))
		return -1;
	struct kp_perfdata_accounting *relay = &playback->relay;
	kp_perfdata_accounting_finish(relay);

	bool ok = relay->samples == playback->samples ||
		  kp_recording_warn(playback->recording,
				    "%" PRIu64 " of the %" PRIu64 " samples were left out, because "
				    "they are malformed or of no event in the recording",
				    playback->samples - relay->samples, playback->samples);
	if (ok && playback->crowded && relay->late_changes)
		ok = kp_recording_warn(playback->recording,
				       "The records were too far out of order to be sorted in the "
				       "memory allowed, so some hits may be in the wrong module");
	return ok ? 0 : kp_no_memory(err);
}
