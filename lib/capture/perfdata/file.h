/* file.h - read the file that perf record writes.
 *
 * On disk it has a header that says where its parts lie: the events, the records, and after those
 * the sections that describe the machine and give build ids. Written to a pipe, it is records
 * alone. Either is read in one pass, in memory that does not grow with it, and is not trusted.
 */
#ifndef KP_CAPTURE_PERFDATA_FILE_H
#define KP_CAPTURE_PERFDATA_FILE_H

#include "capture/perfdata/recording.h"

enum {
	KP_PERF_MAGIC_SIZE = 8
};

/* A stream from fmemopen() will do. */
struct kp_input {
	FILE *stream;
	const char *name;      /* for messages */
	struct kp_cursor head; /* its first bytes, if they have been read already */
};

/* True if a file that starts so is perf's, though it may be of a kind that is then refused. */
bool kp_is_perfdata(struct kp_cursor head);

/* Fills in a newly initialised recording, and hands its records to the sink in order of time. A
 * file that is cut short or damaged gives what it holds, and a warning in the recording. One of the
 * first kind that cannot seek is copied to a temporary file. */
int kp_perfdata_read(struct kp_input input, struct kp_recording *recording,
		     struct kp_record_sink sink, struct kp_error *err);

#endif
