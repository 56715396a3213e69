#include "capture/perfdata/stream.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/events/event.h"
#include "capture/perfdata/accounting.h"
#include "capture/perfdata/framing.h"
#include "capture/ring/ordered_events.h"

/* Record types that perf itself writes, not the kernel. */
enum {
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_STAT = 76,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_IMPLAUSIBLE = 256, /* this and above */
};

enum {
	EVENT_UPDATE_NAME = 2,
	CHUNK_SIZE = 128 << 10,
	MAX_EXPANSION = 8192,
	EXPANSION_SLACK = 64 << 20,

	/* Limits on the queue of unsorted records. A CPU's ring buffer is usually 512 KiB. */
	QUEUE_PER_CPU = 2 << 20,
	MIN_QUEUE = 16 << 20,
	MAX_QUEUE = 512 << 20,
};

struct kp_perfdata_source {
	struct kp_perfdata_stream *stream;
	ZSTD_DStream *zstd; /* one zstd stream spans all the compressed records */
	struct kp_framing plain, unpacked;
	uint64_t time;
	const char *damage;
};

struct kp_perfdata_stream {
	struct kp_recording *recording;
	struct kp_decoder *decoder;
	struct kp_ordered_events queue;
	struct kp_perfdata_accounting acct;
	struct kp_record_sink sink; /* leads to `acct` */
	size_t ids;
	uint64_t samples;  /* that were seen, readable or not */
	uint64_t horizon;  /* the next round flushes the records older than this */
	size_t kept_words; /* in the queue, after the last advance */
	bool unordered;    /* some records have no time, so all keep the order of the file */
	bool overflowed;   /* the queue was full, so some records left before their round ended */
	bool has_horizon;  /* the stream has rounds, or was advanced */

	KP_VEC(struct kp_perfdata_source *) sources;
	uint64_t packed_size, unpacked_size;
	uint8_t chunk[CHUNK_SIZE];
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct kp_perfdata_stream *kp_perfdata_stream_create(struct kp_recording *recording,
						     struct kp_record_sink sink)
{
	KP_AUTO_FREE struct kp_perfdata_stream *stream = calloc(1, sizeof *stream);
	if (!stream)
		return NULL;
	stream->recording = recording;
	stream->decoder = kp_decoder_create();
	kp_perfdata_accounting_init(&stream->acct, recording, stream->decoder, sink);
	stream->sink = (struct kp_record_sink){ kp_perfdata_account, &stream->acct };
	return stream->decoder ? KP_TAKE(stream) : NULL;
}

void kp_perfdata_stream_destroy(struct kp_perfdata_stream *stream)
{
	if (!stream)
		return;
	KP_EACH(source, &stream->sources) {
		ZSTD_freeDStream((*source)->zstd);
		free(*source);
	}
	kp_vec_deinit(&stream->sources);
	kp_perfdata_accounting_deinit(&stream->acct);
	kp_ordered_events_deinit(&stream->queue);
	kp_decoder_destroy(stream->decoder);
	free(stream);
}

struct kp_perfdata_source *kp_perfdata_stream_add_source(struct kp_perfdata_stream *stream)
{
	KP_AUTO_FREE struct kp_perfdata_source *source = calloc(1, sizeof *source);
	if (!source || !kp_vec_push(&stream->sources, source))
		return NULL;
	source->stream = stream;
	return KP_TAKE(source);
}

/* The kernel converts a clock event's frequency to a fixed period, which samples may omit. */
static struct perf_event_attr as_sampled(struct perf_event_attr attr)
{
	if (kp_attr_is_clock(&attr) && attr.freq && attr.sample_freq) {
		attr.sample_period = KP_SECOND / attr.sample_freq;
		attr.freq = 0;
	}
	return attr;
}

int kp_perfdata_stream_add_event(struct kp_perfdata_stream *stream, struct kp_cursor attr,
				 struct kp_cursor ids, struct kp_error *err)
{
	struct kp_recording *recording = stream->recording;
	struct kp_recorded_event event = { 0 };
	uint32_t index = (uint32_t)recording->events.count;
	stream->ids += ids.left / sizeof(uint64_t);
	if (attr.left < PERF_ATTR_SIZE_VER0 ||
	    !kp_cursor_read(&attr, &event.attr, KP_MIN(attr.left, sizeof event.attr)))
		return kp_fail(err, 0, "the description of an event is damaged");
	if (index == KP_MAX_RECORDED_EVENTS || stream->ids > KP_MAX_RECORDED_IDS)
		return kp_fail(err, 0, "it has more than %d events, or %d descriptors",
			       KP_MAX_RECORDED_EVENTS, KP_MAX_RECORDED_IDS);
	if (index && !kp_decoder_can_mix(&recording->events.items[0].attr, &event.attr))
		return kp_fail(err, 0, "its samples do not say which of its events they are of");
	if (!kp_vec_push(&recording->events, event))
		return kp_no_memory(err);

	struct perf_event_attr sampled = as_sampled(event.attr);
	while (ids.left >= sizeof(uint64_t)) {
		if (!kp_decoder_add(stream->decoder, kp_cursor_u64(&ids), &sampled, index, 0))
			return kp_no_memory(err);
	}
	struct perf_event_attr first = as_sampled(recording->events.items[0].attr);
	kp_decoder_assume(stream->decoder, &first, index == 0);
	stream->unordered |= !sampled.sample_id_all || !(sampled.sample_type & PERF_SAMPLE_TIME);
	return 0;
}

/* Every record that is no newer than the newest of the previous round has now been read. */
static int end_round(struct kp_perfdata_stream *stream, struct kp_error *err)
{
	struct kp_ordered_events *queue = &stream->queue;
	stream->has_horizon = true;
	/* A flush examines every queued record, so skip it after an empty round. */
	if (queue->words.count == queue->indexed)
		return 0;
	int status =
		kp_ordered_events_flush(queue, stream->decoder, stream->horizon, stream->sink, err);
	stream->horizon = queue->newest + 1;
	return status;
}

int kp_perfdata_stream_advance(struct kp_perfdata_stream *stream, uint64_t horizon,
			       struct kp_error *err)
{
	struct kp_ordered_events *queue = &stream->queue;
	stream->has_horizon = true;
	/* A flush examines every queued record, so wait until the queue has doubled. */
	if (queue->words.count <= 2 * stream->kept_words)
		return 0;
	int status = kp_ordered_events_flush(queue, stream->decoder, horizon, stream->sink, err);
	stream->kept_words = queue->words.count;
	return status;
}

static size_t queue_limit(const struct kp_perfdata_stream *stream)
{
	size_t wanted = (size_t)stream->recording->cpu_count * QUEUE_PER_CPU;
	return stream->has_horizon ? MAX_QUEUE
				   : KP_MIN(KP_MAX(wanted, (size_t)MIN_QUEUE), (size_t)MAX_QUEUE);
}

static int deliver_unordered(struct kp_perfdata_stream *stream, struct kp_cursor bytes,
			     struct kp_error *err)
{
	struct kp_record record;
	memcpy(stream->aligned, bytes.at, bytes.left);
	return kp_decode(stream->decoder, stream->aligned, bytes.left, &record)
		       ? kp_perfdata_account(&stream->acct, &record, err)
		       : 0;
}

static int take_kernel_record(struct kp_perfdata_stream *stream, struct kp_cursor record,
			      struct kp_error *err)
{
	if (stream->unordered || record.left % sizeof(uint64_t))
		return deliver_unordered(stream, record, err);
	if (!kp_ordered_events_append(&stream->queue, record.at, record.left))
		return kp_no_memory(err);
	if (stream->queue.words.count * sizeof(uint64_t) < queue_limit(stream))
		return 0;
	stream->overflowed = true;
	return kp_ordered_events_flush_half(&stream->queue, stream->decoder, stream->sink, err);
}

static int take_attr(struct kp_perfdata_stream *stream, struct kp_cursor body, struct kp_error *err)
{
	struct kp_cursor ahead = body;
	kp_cursor_u32(&ahead);
	uint32_t size = kp_cursor_u32(&ahead) ?: PERF_ATTR_SIZE_VER0;
	struct kp_cursor attr = kp_cursor_make(kp_cursor_take(&body, size), size);
	return kp_perfdata_stream_add_event(stream, attr, body, err);
}

static bool update_event(struct kp_perfdata_stream *stream, struct kp_cursor body)
{
	struct kp_recording *recording = stream->recording;
	uint64_t what = kp_cursor_u64(&body);
	uint64_t id = kp_cursor_u64(&body);
	const char *name = kp_cursor_string(&body);
	uint32_t event;
	if (what != EVENT_UPDATE_NAME || !name || !kp_decoder_event_of(stream->decoder, id, &event))
		return true;
	recording->events.items[event].name = kp_intern(recording->strings, name);
	return recording->events.items[event].name;
}

/* Each entry has an event's id, the number of its ring buffer, its CPU and its thread. */
static void count_rings(struct kp_recording *recording, struct kp_cursor body)
{
	for (uint64_t left = kp_cursor_u64(&body); left; left--) {
		kp_cursor_u64(&body);
		uint64_t ring = kp_cursor_u64(&body);
		if (!kp_cursor_take(&body, 2 * sizeof(uint64_t)))
			return;
		if (ring < UINT32_MAX)
			recording->ring_count = KP_MAX(recording->ring_count, (uint32_t)ring + 1);
	}
}

/* False if memory ran out. */
static bool take_metadata(struct kp_perfdata_stream *stream, uint32_t type, struct kp_cursor record,
			  struct kp_cursor body)
{
	struct kp_recording *recording = stream->recording;
	recording->has_auxtrace |= type == RECORD_AUXTRACE_INFO || type == RECORD_AUXTRACE;
	recording->is_stat |= type == RECORD_STAT;
	switch (type) {
	case RECORD_ID_INDEX:
		count_rings(recording, body);
		return true;
	case RECORD_THREAD_MAP:
		/* Every perf that writes this record also ends its rounds, however long the first
		 * is. */
		stream->has_horizon = true;
		return true;
	case RECORD_EVENT_TYPE:
		return kp_recording_add_event_types(recording, body);
	case RECORD_BUILD_ID:
		return kp_recording_add_build_ids(recording, record);
	case RECORD_EVENT_UPDATE:
		return update_event(stream, body);
	case RECORD_FEATURE: {
		uint64_t number = kp_cursor_u64(&body);
		return kp_recording_add_feature(recording, number, body);
	}
	default:
		return true;
	}
}

static void note_time(struct kp_perfdata_source *source, struct kp_cursor record)
{
	const struct kp_perfdata_stream *stream = source->stream;
	uint64_t time;
	/* The time serves only to merge several sources. */
	if (stream->sources.count > 1 &&
	    kp_decode_time(stream->decoder, record.at, record.left, &time) && time != UINT64_MAX)
		source->time = time;
}

/* Handles records until the input runs out or a record is compressed. In that case *packed is the
 * compressed payload, and the later records stay in *in. */
static int take_records(struct kp_perfdata_source *source, struct kp_framing *framing,
			struct kp_cursor *in, struct kp_cursor *packed, struct kp_error *err)
{
	struct kp_perfdata_stream *stream = source->stream;
	int status = 0;
	*packed = (struct kp_cursor){ 0 };
	for (struct kp_cursor record;
	     !status && !source->damage && !packed->at && kp_framing_next(framing, in, &record);) {
		struct kp_cursor body = record;
		struct perf_event_header header = { 0 };
		kp_cursor_read(&body, &header, sizeof header);
		stream->samples += header.type == PERF_RECORD_SAMPLE;
		if (!header.type || header.type >= RECORD_IMPLAUSIBLE) {
			source->damage = "what follows is no record";
		} else if (header.type < RECORD_ATTR) {
			note_time(source, record);
			status = take_kernel_record(stream, record, err);
		} else if (header.type == RECORD_FINISHED_ROUND) {
			status = end_round(stream, err);
		} else if (header.type == RECORD_ATTR) {
			status = take_attr(stream, body, err);
		} else if (header.type == RECORD_COMPRESSED) {
			*packed = body;
		} else if (header.type == RECORD_COMPRESSED2) {
			uint64_t size = kp_cursor_u64(&body);
			*packed = kp_cursor_make(body.at, KP_MIN(size, (uint64_t)body.left));
		} else if (!take_metadata(stream, header.type, record, body)) {
			status = kp_no_memory(err);
		} else if (header.type == RECORD_TRACING_DATA) {
			framing->to_skip = kp_cursor_u32(&body);
		} else if (header.type == RECORD_AUXTRACE) {
			framing->to_skip = kp_cursor_u64(&body);
		}
	}
	if (framing->stuck)
		source->damage = "a record has an impossible size";
	return status;
}

static int decompress(struct kp_perfdata_source *source, struct kp_cursor packed,
		      struct kp_error *err)
{
	struct kp_perfdata_stream *stream = source->stream;
	source->zstd = source->zstd ?: ZSTD_createDStream();
	if (!source->zstd)
		return kp_no_memory(err);
	stream->packed_size += packed.left;
	ZSTD_inBuffer input = { packed.at, packed.left, 0 };
	for (bool full = false; !source->damage && (full || input.pos < input.size);) {
		ZSTD_outBuffer output = { stream->chunk, sizeof stream->chunk, 0 };
		bool failed = ZSTD_isError(ZSTD_decompressStream(source->zstd, &output, &input));
		full = output.pos == output.size;
		stream->unpacked_size += output.pos;
		if (stream->unpacked_size > EXPANSION_SLACK + MAX_EXPANSION * stream->packed_size)
			return kp_fail(err, 0,
				       "its records unpack to more than %d times their size",
				       MAX_EXPANSION);

		struct kp_cursor bytes = kp_cursor_make(stream->chunk, failed ? 0 : output.pos);
		struct kp_cursor nested;
		if (take_records(source, &source->unpacked, &bytes, &nested, err))
			return -1;
		if (failed || nested.at)
			source->damage = "a compressed record cannot be unpacked";
	}
	return 0;
}

int kp_perfdata_source_feed(struct kp_perfdata_source *source, struct kp_cursor bytes,
			    struct kp_error *err)
{
	struct kp_cursor packed;
	do {
		if (take_records(source, &source->plain, &bytes, &packed, err) ||
		    (packed.at && decompress(source, packed, err)))
			return -1;
	} while (packed.at);
	return 0;
}

bool kp_perfdata_source_is_damaged(const struct kp_perfdata_source *source)
{
	return source->damage;
}

uint64_t kp_perfdata_source_time(const struct kp_perfdata_source *source)
{
	return source->time;
}

const char *kp_perfdata_stream_damage(const struct kp_perfdata_stream *stream)
{
	KP_EACH(source, &stream->sources) {
		if ((*source)->damage)
			return (*source)->damage;
	}
	return NULL;
}

int kp_perfdata_stream_finish(struct kp_perfdata_stream *stream, struct kp_error *err)
{
	KP_EACH(each, &stream->sources) {
		struct kp_perfdata_source *source = *each;
		if (!source->damage && (kp_framing_has_partial(&source->plain) ||
					kp_framing_has_partial(&source->unpacked)))
			source->damage = "the last record is cut short";
	}
	if (kp_ordered_events_flush(&stream->queue, stream->decoder, UINT64_MAX, stream->sink, err))
		return -1;
	struct kp_perfdata_accounting *acct = &stream->acct;
	kp_perfdata_accounting_finish(acct);

	bool ok = acct->samples == stream->samples ||
		  kp_recording_warn(stream->recording,
				    "%" PRIu64 " of the %" PRIu64 " samples were left out, because "
				    "they are malformed or of no event in the recording",
				    stream->samples - acct->samples, stream->samples);
	if (ok && stream->overflowed && acct->out_of_order)
		ok = kp_recording_warn(stream->recording,
				       "The records were too far out of order to be sorted in the "
				       "memory allowed, so some hits may be in the wrong module");
	return ok ? 0 : kp_no_memory(err);
}
