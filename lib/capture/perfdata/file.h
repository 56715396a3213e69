/* file.h - read a perf.data file, as perf record writes it.
 *
 * In the regular format, a header locates the event attributes, the records, and after them the
 * feature sections with the build ids. The pipe format has only records. Either is untrusted, and
 * is read in one pass, in memory that does not grow with the file.
 */
#ifndef KP_CAPTURE_PERFDATA_FILE_H
#define KP_CAPTURE_PERFDATA_FILE_H

#include "capture/perfdata/recording.h"

enum {
	KP_PERF_MAGIC_SIZE = 8
};

/* A file to read. A stream from fmemopen() works too. */
struct kp_input {
	FILE *stream;
	const char *name;      /* for messages */
	struct kp_cursor head; /* its first bytes, if they have been read already */
};

/* True if these first bytes are those of a perf.data file, even in an unsupported format. */
bool kp_is_perfdata(struct kp_cursor head);

/* Fills in a newly initialised recording, and passes its records to the sink in order of time. A
 * truncated or damaged file gives the records that it has, and a warning in the recording. Input in
 * the regular format that cannot seek is copied to a temporary file. */
int kp_perfdata_read(struct kp_input input, struct kp_recording *recording,
		     struct kp_record_sink sink, struct kp_error *err);

#endif
