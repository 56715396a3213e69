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

/* The records of one file. A recording is one file, or a directory of them (directory.h). */
struct kp_perfdata_source;

/* record->event will index the recording, which must outlive the stream. NULL for no memory. */
struct kp_perfdata_stream *kp_perfdata_stream_create(struct kp_recording *recording,
						     struct kp_record_sink sink);
void kp_perfdata_stream_destroy(struct kp_perfdata_stream *stream); /* accepts NULL */

/* Adds an event, given its perf_event_attr of any version, and its sample ids. */
int kp_perfdata_stream_add_event(struct kp_perfdata_stream *stream, struct kp_cursor attr,
				 struct kp_cursor ids, struct kp_error *err);

/* The stream owns the result. NULL if memory ran out. */
struct kp_perfdata_source *kp_perfdata_stream_add_source(struct kp_perfdata_stream *stream);

/* Takes the next chunk of a file's records, split anywhere. Ignores all that follows damage. */
int kp_perfdata_source_feed(struct kp_perfdata_source *source, struct kp_cursor bytes,
			    struct kp_error *err);

bool kp_perfdata_source_is_damaged(const struct kp_perfdata_source *source);

/* The time of the source's last record, or 0. */
uint64_t kp_perfdata_source_time(const struct kp_perfdata_source *source);

/* For records without rounds: declares that every record older than `horizon` has been fed. */
int kp_perfdata_stream_advance(struct kp_perfdata_stream *stream, uint64_t horizon,
			       struct kp_error *err);

/* Describes the damage that ended a source early, or returns NULL. */
const char *kp_perfdata_stream_damage(const struct kp_perfdata_stream *stream);

/* Flushes all queued records. An incomplete last record counts as damage. */
int kp_perfdata_stream_finish(struct kp_perfdata_stream *stream, struct kp_error *err);

#endif
