/* decode.h - turn the bytes of perf records into struct kp_record, live or from a recording.
 *
 * The layout of a record depends on the attributes of the event that wrote it, and an id in the
 * record says which event that was. So all events must keep their ids in the same place. The bytes
 * are not trusted.
 */
#ifndef KP_CAPTURE_RING_DECODE_H
#define KP_CAPTURE_RING_DECODE_H

#include <linux/perf_event.h>
#include <stddef.h>

#include "capture/sys/record.h"

struct kp_decoder;

struct kp_decoder *kp_decoder_create(void);          /* NULL if memory ran out */
void kp_decoder_destroy(struct kp_decoder *decoder); /* accepts NULL */

/* True if the records of two events can be told apart. */
bool kp_events_can_mix(const struct perf_event_attr *a, const struct perf_event_attr *b);

/* Tells the decoder of the descriptor with this id. Its records will carry `event` and `source`.
 * False if memory ran out. */
bool kp_decoder_add(struct kp_decoder *decoder, uint64_t id, const struct perf_event_attr *attr,
		    uint32_t event, uint32_t source);
void kp_decoder_remove(struct kp_decoder *decoder, uint64_t id);

/* For a recording: names its first event, which takes the records with no known id. Perf makes
 * such records up, to describe what was running when it began. A sample is taken only if the event
 * is `alone`. */
void kp_decoder_assume(struct kp_decoder *decoder, const struct perf_event_attr *attr, bool alone);

/* Finds the event that a descriptor belongs to. */
bool kp_decoder_event_of(const struct kp_decoder *decoder, uint64_t id, uint32_t *event);

/* Decodes one whole record, aligned to 8 bytes; *record then points into it. False if it is
 * malformed, from an unknown descriptor, or of no use to kprof. */
bool kp_decode(const struct kp_decoder *decoder, const void *bytes, size_t size,
	       struct kp_record *record);

/* Finds only its time, which is 0 if it has none. False if it could not be decoded either. */
bool kp_decode_time(const struct kp_decoder *decoder, const void *bytes, size_t size,
		    uint64_t *time);

#endif
