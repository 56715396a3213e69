/* ordered_events.h - a queue that sorts the records of many CPUs by time.
 *
 * Each CPU has its own ring buffer, so a child's first sample may be read before its FORK record,
 * and even one ring buffer is not strictly sorted. The queue holds a record until nothing that it
 * depends on can still arrive.
 */
#ifndef KP_CAPTURE_RING_ORDERED_EVENTS_H
#define KP_CAPTURE_RING_ORDERED_EVENTS_H

#include "base/containers/vec.h"
#include "capture/ring/decode.h"

struct kp_ordered_event {
	uint64_t time;
	size_t at; /* the record's index in `words` */
};

typedef KP_VEC(struct kp_ordered_event) kp_ordered_event_list;

/* A zeroed queue is empty. */
struct kp_ordered_events {
	KP_VEC(uint64_t) words; /* whole records, end to end */
	size_t indexed;         /* the words whose records are listed in `waiting` */
	kp_ordered_event_list waiting, due, spare;
	uint64_t newest; /* the latest time of any record, as of the last flush */
};

void kp_ordered_events_deinit(struct kp_ordered_events *queue);

/* Appends raw bytes, a multiple of 8. A record may be split between calls, but must be whole by the
 * next flush. False if memory ran out. */
bool kp_ordered_events_append(struct kp_ordered_events *queue, const void *bytes, size_t size);

/* Finds the time of the record that was appended last, or 0. False if memory ran out. */
bool kp_ordered_events_last_time(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
				 uint64_t *time);

/* Appends one whole record, aligned to 8 bytes. A sample's space for the user stack is often mostly
 * unused, and the unused part is not copied. False if memory ran out. */
bool kp_ordered_events_append_record(struct kp_ordered_events *queue,
				     const struct kp_decoder *decoder, const void *bytes,
				     size_t size);

/* Gives the sink the records older than `horizon`, oldest first, and keeps the rest.
 *
 * A safe horizon is the time at which the latest pass over the ring buffers began. The kernel
 * writes a FORK or MMAP record before the new task or code can run. So if a sample is older than
 * the pass, every record that it depends on was in a ring buffer when the pass began.
 */
int kp_ordered_events_flush(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
			    uint64_t horizon, struct kp_record_sink sink, struct kp_error *err);

/* Flushes about the older half, for when the queue is too large and no horizon is safe. */
int kp_ordered_events_flush_half(struct kp_ordered_events *queue, const struct kp_decoder *decoder,
				 struct kp_record_sink sink, struct kp_error *err);

#endif
