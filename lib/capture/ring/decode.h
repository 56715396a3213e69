/* decode.h - decode perf records into struct kp_record, from a ring buffer or from a recording.
 *
 * The format of a record depends on the attributes of the event that wrote it, and an id in the
 * record identifies that event. So all events must have the id at the same position. The bytes are
 * not trusted.
 */
#ifndef KP_CAPTURE_RING_DECODE_H
#define KP_CAPTURE_RING_DECODE_H

#include <linux/perf_event.h>
#include <stddef.h>

#include "capture/sys/record.h"

struct kp_decoder;

struct kp_decoder *kp_decoder_create(void);          /* NULL if memory ran out */
void kp_decoder_destroy(struct kp_decoder *decoder); /* accepts NULL */

/* True if two events have their ids at the same position, so that one decoder can serve both. */
bool kp_decoder_can_mix(const struct perf_event_attr *a, const struct perf_event_attr *b);

/* Registers the event that has this id (see PERF_EVENT_IOC_ID). Its decoded records will carry
 * `event` and `source`. False if memory ran out. */
bool kp_decoder_add(struct kp_decoder *decoder, uint64_t id, const struct perf_event_attr *attr,
		    uint32_t event, uint32_t source);
void kp_decoder_remove(struct kp_decoder *decoder, uint64_t id);

/* For a recording: sets its first event as the owner of records with no known id, which perf
 * synthesizes to describe what was already running. This includes samples only if the event is
 * `alone`, the only event of the recording. */
void kp_decoder_assume(struct kp_decoder *decoder, const struct perf_event_attr *attr, bool alone);

/* Finds the `event` that was registered with an id. False if the id is unknown. */
bool kp_decoder_event_of(const struct kp_decoder *decoder, uint64_t id, uint32_t *event);

/* Decodes one whole record, aligned to 8 bytes; *record then points into those bytes. False if the
 * record is malformed, has an unknown id, or is of no use to kprof. */
bool kp_decode(const struct kp_decoder *decoder, const void *bytes, size_t size,
	       struct kp_record *record);

/* Reads only a record's time, which is 0 if it has none. If this fails, so would kp_decode(). */
bool kp_decode_time(const struct kp_decoder *decoder, const void *bytes, size_t size,
		    uint64_t *time);

#endif
