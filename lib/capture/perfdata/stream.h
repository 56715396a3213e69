/* stream.h - turn the records of a recording into the ordered stream that a sampler gives.
 *
 * Perf writes out each CPU's ring buffer in turn, and marks the end of each round. The stream
 * decompresses the records, sorts them by time, and stores any metadata in the recording. The
 * kernel's records then pass through accounting.h to the sink.
 */
#ifndef KP_CAPTURE_PERFDATA_STREAM_H
#define KP_CAPTURE_PERFDATA_STREAM_H

#include "capture/perfdata/recording.h"

enum {
	KP_MAX_RECORDED_EVENTS = 1 << 13,
	KP_MAX_RECORDED_IDS = 1 << 22,
};

struct kp_perfdata_stream;

/* record->event will index the recording, which must outlive the stream. NULL for no memory. */
struct kp_perfdata_stream *kp_perfdata_stream_create(struct kp_recording *recording,
						     struct kp_record_sink sink);
void kp_perfdata_stream_destroy(struct kp_perfdata_stream *stream); /* accepts NULL */

/* Adds an event, given its perf_event_attr of any version, and its sample ids. */
int kp_perfdata_stream_add_event(struct kp_perfdata_stream *stream, struct kp_cursor attr,
				 struct kp_cursor ids, struct kp_error *err);

/* Takes the next chunk of records, split anywhere. Ignores all input after damage. */
int kp_perfdata_stream_feed(struct kp_perfdata_stream *stream, struct kp_cursor bytes,
			    struct kp_error *err);

/* Describes the damage that ended the records early, or returns NULL. */
const char *kp_perfdata_stream_damage(const struct kp_perfdata_stream *stream);

/* Flushes all queued records. An incomplete last record counts as damage. */
int kp_perfdata_stream_finish(struct kp_perfdata_stream *stream, struct kp_error *err);

#endif
