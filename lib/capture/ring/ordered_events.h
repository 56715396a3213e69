/* ordered_events.h - put the records of many CPUs in order of time.
 *
 * Each CPU has its own ring, so a child's first sample may be read before the record of its birth;
 * and even one ring is not quite sorted. The queue holds records until nothing that they depend on
 * can still arrive.
 */
#ifndef KP_CAPTURE_RING_ORDERED_EVENTS_H
#define KP_CAPTURE_RING_ORDERED_EVENTS_H

#include "base/containers/vec.h"
#include "capture/ring/decode.h"

struct kp_ordered_event {
	uint64_t time;
	size_t at; /* in words */
};

typedef KP_VEC(struct kp_ordered_event) kp_ordered_event_list;

/* A zeroed queue is empty. */
struct kp_ordered_events {
	KP_VEC(uint64_t) words; /* whole records, end to end */
	size_t admitted;        /* the words whose records are among those waiting */
	kp_ordered_event_list waiting, due, spare;
	uint64_t newest; /* the latest time of any record, as of the last release */
};

void kp_ordered_events_deinit(struct kp_ordered_events *queue);

/* Appends raw bytes, a multiple of 8. A record may be split between calls, but must be whole by
 * the next release. False if memory ran out. */
bool kp_ordered_events_append(struct kp_ordered_events *queue, const void *bytes, size_t size);

/* Finds the time of the record that was appended last, or 0. False if memory ran out. */
bool kp_ordered_events_last_time(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
				 uint64_t *time);

/* Appends one whole record, aligned to 8 bytes. The room for a stack is often mostly empty, and
 * that part is not copied. False if memory ran out. */
bool kp_ordered_events_append_record(struct kp_ordered_events *queue,
				     const struct kp_decoder *decoder, const void *bytes,
				     size_t size);

/* Hands the records older than `horizon` to the sink, oldest first, and keeps the rest.
 *
 * A safe horizon is the time at which the latest pass over the rings began. The kernel writes the
 * record of a fork or a mapping before anything can run because of it; so if an effect is older
 * than the pass, its cause was in some ring when the pass began. */
int kp_ordered_events_flush(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
			    uint64_t horizon, struct kp_record_sink sink, struct kp_error *err);

/* Hands over about the older half, for when there is no safe horizon and no room to wait. */
int kp_ordered_events_flush_half(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
				 struct kp_record_sink sink, struct kp_error *err);

#endif
