/* directory.h - read the recording that perf record --threads writes.
 *
 * It is a directory. The file "data" is a regular perf.data file with the header and the records
 * that perf synthesized. The files data.0, data.1 and so on each hold the records of one ring
 * buffer, with no header and no rounds. They are read side by side, to merge them by time.
 */
#ifndef KP_CAPTURE_PERFDATA_DIRECTORY_H
#define KP_CAPTURE_PERFDATA_DIRECTORY_H

#include "capture/perfdata/stream.h"

/* The file with the header. perf record --kcore writes a directory with this file too. */
#define KP_PERF_HEADER_FILE "data"

/* Feeds the stream with the data.N files that are beside the open file `header_fd`. */
int kp_perfdata_read_directory(int header_fd, struct kp_perfdata_stream *stream,
			       struct kp_recording *recording, struct kp_error *err);

#endif
