/* record_pipe.h - carry records from the tracer to kprof through a non-blocking pipe.
 *
 * Tracees wait for the tracer, so the tracer must never wait for kprof. It buffers records, and
 * drops them when the buffer is full. Both ends run the same executable, so a record is sent as a
 * raw struct, followed by the data that it points to.
 */
#ifndef KP_CAPTURE_PTRACE_RECORD_PIPE_H
#define KP_CAPTURE_PTRACE_RECORD_PIPE_H

#include "base/containers/vec.h"
#include "capture/sys/record.h"

/* One end of the pipe. Set `fd`, and zero the rest. */
struct kp_record_pipe {
	int fd; /* -1 once the other end has closed */
	KP_VEC(uint8_t) bytes;
	bool dropped; /* the writer dropped a non-sample record, and must send KP_RECORD_LOST */
};

void kp_record_pipe_deinit(struct kp_record_pipe *pipe);

/* Buffers a record. False if it was dropped. */
bool kp_record_pipe_put(struct kp_record_pipe *pipe, const struct kp_record *record);

/* Writes as much as the pipe takes. */
void kp_record_pipe_flush(struct kp_record_pipe *pipe);

/* Passes the sink all complete records that have arrived. */
int kp_record_pipe_receive(struct kp_record_pipe *pipe, struct kp_record_sink sink,
			   struct kp_error *err);

#endif
