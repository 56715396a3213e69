/* stream.h - make of the records in a recording the stream that a sampler would have given.
 *
 * Perf writes out each CPU's ring in turn, and marks the end of each round. Playback puts the
 * records in order of time, unpacks those that are compressed, gives each member of a group a
 * sample of its own, and enters in the recording whatever describes it.
 */
#ifndef KP_CAPTURE_PERFDATA_STREAM_H
#define KP_CAPTURE_PERFDATA_STREAM_H

#include "capture/perfdata/recording.h"

enum {
	KP_MAX_RECORDED_EVENTS = 1 << 13,
	KP_MAX_RECORDED_IDS = 1 << 22,
};

struct kp_perfdata_stream;

/* Records carry the index of their event in the recording, which must outlive the playback. NULL
 * if memory ran out. */
struct kp_perfdata_stream *kp_perfdata_stream_create(struct kp_recording *recording,
						     struct kp_record_sink sink);
void kp_perfdata_stream_destroy(struct kp_perfdata_stream *playback); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_perfdata_stream, kp_perfdata_stream_destroy)

/* Takes an event's attributes, of any size that they have had, and the ids of its descriptors. */
int kp_perfdata_stream_add_event(struct kp_perfdata_stream *playback, struct kp_cursor attr,
				 struct kp_cursor ids, struct kp_error *err);

/* Takes the next bytes of the records, cut anywhere. After damage, it ignores them. */
int kp_perfdata_stream_feed(struct kp_perfdata_stream *playback, struct kp_cursor bytes,
			    struct kp_error *err);

/* What put an end to the records, or NULL. */
const char *kp_perfdata_stream_damage(const struct kp_perfdata_stream *playback);

/* Hands over all that still waits. A record that is not yet whole is then damage. */
int kp_perfdata_stream_finish(struct kp_perfdata_stream *playback, struct kp_error *err);

#endif
