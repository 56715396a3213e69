/* record_pipe.h - carry records from the tracer to kprof, through a pipe.
 *
 * The tracer must never wait for kprof, since the target waits for the tracer. So records gather in
 * an outbox, and when that is full, samples are counted as lost. Both ends are one program, so a
 * record travels as it is, followed by what it points to.
 */
#ifndef KP_CAPTURE_PTRACE_RECORD_PIPE_H
#define KP_CAPTURE_PTRACE_RECORD_PIPE_H

#include "base/containers/vec.h"
#include "capture/sys/record.h"

/* One end of the pipe, which does not block. Starts zeroed but for that. */
struct kp_record_pipe {
	int fd; /* -1 once the other end has gone */
	KP_VEC(uint8_t) bytes;
	bool missing; /* of an outbox: a record has been left out since the last */
};

void kp_record_pipe_deinit(struct kp_record_pipe *mailbox);

/* False if there was no room for it. */
bool kp_record_pipe_put(struct kp_record_pipe *outbox, const struct kp_record *record);

/* Writes as much as the pipe takes. */
void kp_record_pipe_flush(struct kp_record_pipe *outbox);

/* Hands the sink the records that have come. */
int kp_record_pipe_receive(struct kp_record_pipe *inbox, struct kp_record_sink sink,
			   struct kp_error *err);

#endif
