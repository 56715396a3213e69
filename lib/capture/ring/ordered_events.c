#include "capture/ring/ordered_events.h"

#include "base/macros.h"

/* In a smaller record, finding the unused stack space costs more than copying it. */
static const size_t min_size_to_decode = 4096;

void kp_ordered_events_deinit(struct kp_ordered_events *queue)
{
	kp_vec_deinit(&queue->words);
	kp_vec_deinit(&queue->waiting);
	kp_vec_deinit(&queue->due);
	kp_vec_deinit(&queue->spare);
}

bool kp_ordered_events_append(struct kp_ordered_events *queue, const void *bytes, size_t size)
{
	size_t words = size / sizeof(uint64_t);
	if (!words)
		return true;
	if (!kp_vec_reserve(&queue->words, words))
		return false;
	memcpy(queue->words.items + queue->words.count, bytes, words * sizeof(uint64_t));
	queue->words.count += words;
	return true;
}

bool kp_ordered_events_append_record(struct kp_ordered_events *queue,
				     const struct kp_decoder *decoder, const void *bytes,
				     size_t size)
{
	struct kp_record record;
	if (size < min_size_to_decode || !kp_decode(decoder, bytes, size, &record) ||
	    record.kind != KP_RECORD_SAMPLE || !record.sample.user.stack)
		return kp_ordered_events_append(queue, bytes, size);
	if (!kp_vec_reserve(&queue->words, size / sizeof(uint64_t)))
		return false;
	const struct kp_user_state *user = &record.sample.user;
	size_t stack_at = (size_t)(user->stack - (const uint8_t *)bytes);
	size_t rest_at = stack_at + user->stack_capacity;
	uint8_t *copy = (uint8_t *)(queue->words.items + queue->words.count);
	memcpy(copy, bytes, stack_at + user->stack_size);
	memcpy(copy + rest_at, (const uint8_t *)bytes + rest_at, size - rest_at);
	queue->words.count += size / sizeof(uint64_t);
	return true;
}

static struct perf_event_header header_at(const struct kp_ordered_events *queue, size_t at)
{
	struct perf_event_header header;
	memcpy(&header, &queue->words.items[at], sizeof header);
	return header;
}

/* The length in words of the record at `at`, or 0 if no whole record is there. */
static size_t length_at(const struct kp_ordered_events *queue, size_t at)
{
	if (at >= queue->words.count)
		return 0;
	size_t words = header_at(queue, at).size / sizeof(uint64_t);
	return words <= queue->words.count - at ? words : 0;
}

/* Adds the records that were appended since the last call to `waiting`, with their times. */
static bool index_new(struct kp_ordered_events *queue, const struct kp_decoder *decoder)
{
	bool after_loss = false;
	for (size_t length; (length = length_at(queue, queue->indexed)); queue->indexed += length) {
		struct kp_ordered_event queued = { .at = queue->indexed };
		if (!kp_decode_time(decoder, &queue->words.items[queued.at],
				    length * sizeof(uint64_t), &queued.time))
			continue;
		/* The kernel gives a LOST record a later time than the record that follows it. */
		if (after_loss)
			kp_vec_last(&queue->waiting)->time =
				KP_MIN(kp_vec_last(&queue->waiting)->time, queued.time);
		after_loss = header_at(queue, queued.at).type == PERF_RECORD_LOST;
		/* perf writes either 0 or UINT64_MAX for a record that has no time. */
		if (queued.time == UINT64_MAX)
			queued.time = 0;
		queue->newest = KP_MAX(queue->newest, queued.time);
		if (!kp_vec_push(&queue->waiting, queued))
			return false;
	}
	return true;
}

bool kp_ordered_events_last_time(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
				 uint64_t *time)
{
	if (!index_new(queue, decoder))
		return false;
	*time = queue->waiting.count ? kp_vec_last(&queue->waiting)->time : 0;
	return true;
}

static int by_time(const void *first, const void *second)
{
	return KP_COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

static const struct kp_ordered_event *end_of_run(const struct kp_ordered_event *run,
						 const struct kp_ordered_event *end)
{
	while (run < end && ++run < end && run[-1].time <= run->time)
		continue;
	return run;
}

/* Merges neighbouring sorted runs in pairs. True if the result is a single run. */
static bool merge_runs(const kp_ordered_event_list *from, struct kp_ordered_event *to)
{
	const struct kp_ordered_event *end = from->items + from->count;
	size_t pairs = 0;
	for (const struct kp_ordered_event *a = from->items; a < end; pairs++) {
		const struct kp_ordered_event *middle = end_of_run(a, end);
		const struct kp_ordered_event *b = middle;
		const struct kp_ordered_event *last = end_of_run(b, end);
		while (a < middle && b < last) {
			bool second = b->time < a->time;
			*to++ = *(second ? b : a);
			a += !second;
			b += second;
		}
		to = mempcpy(to, a, (size_t)(middle - a) * sizeof *a);
		to = mempcpy(to, b, (size_t)(last - b) * sizeof *b);
		a = last;
	}
	return pairs <= 1;
}

/* A stable natural merge sort, which is fast because each ring buffer is nearly sorted. */
static bool sort_due(struct kp_ordered_events *queue)
{
	if (!kp_vec_reserve(&queue->spare, queue->due.count))
		return false;
	for (bool sorted = !queue->due.count; !sorted;) {
		kp_ordered_event_list merged = { queue->spare.items, queue->due.count,
						 queue->spare.capacity };
		sorted = merge_runs(&queue->due, merged.items);
		queue->spare = (kp_ordered_event_list){ queue->due.items, 0, queue->due.capacity };
		queue->due = merged;
	}
	return true;
}

static bool select_due(struct kp_ordered_events *queue, uint64_t horizon)
{
	queue->due.count = 0;
	if (!kp_vec_reserve(&queue->due, queue->waiting.count))
		return false;
	size_t kept = 0;
	KP_EACH(queued, &queue->waiting) {
		if (queued->time < horizon)
			queue->due.items[queue->due.count++] = *queued;
		else
			queue->waiting.items[kept++] = *queued;
	}
	queue->waiting.count = kept;
	return sort_due(queue);
}

static void compact(struct kp_ordered_events *queue)
{
	size_t kept = 0;
	KP_EACH(queued, &queue->waiting) {
		size_t length = length_at(queue, queued->at);
		if (queued->at != kept)
			memmove(&queue->words.items[kept], &queue->words.items[queued->at],
				length * sizeof(uint64_t));
		queued->at = kept;
		kept += length;
	}
	queue->words.count = queue->indexed = kept;
}

int kp_ordered_events_flush(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
			    uint64_t horizon, struct kp_record_sink sink, struct kp_error *err)
{
	if (!index_new(queue, decoder) || !select_due(queue, horizon))
		return kp_no_memory(err);
	int status = 0;
	KP_EACH(queued, &queue->due) {
		struct kp_record record;
		if (!status && kp_decode(decoder, &queue->words.items[queued->at],
					 header_at(queue, queued->at).size, &record))
			status = sink.handle(sink.context, &record, err);
	}
	compact(queue);
	return status;
}

int kp_ordered_events_flush_half(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
				 struct kp_record_sink sink, struct kp_error *err)
{
	if (kp_ordered_events_flush(queue, decoder, 0, sink, err))
		return -1;
	/* Estimate the median time from a few evenly spaced records. */
	uint64_t times[63];
	if (!queue->waiting.count)
		return 0;
	for (size_t i = 0; i < KP_COUNT(times); i++)
		times[i] = queue->waiting.items[i * queue->waiting.count / KP_COUNT(times)].time;
	qsort(times, KP_COUNT(times), sizeof *times, by_time);
	return kp_ordered_events_flush(queue, decoder, times[KP_COUNT(times) / 2] + 1, sink, err);
}
