/* worker.h - the worker: an unprivileged child process that parses untrusted files.
 *
 * The worker has a copy of the caller's memory and the job's files, but no other descriptor and no
 * terminal. Its memory is limited. It sends results as messages, so a crash or a hang loses only
 * the results not yet sent. The caller must treat every message as untrusted.
 */
#ifndef KP_BASE_PROCESS_WORKER_H
#define KP_BASE_PROCESS_WORKER_H

#include <sys/types.h>

#include "base/containers/vec.h"
#include "base/cursor.h"
#include "base/error.h"

struct kp_worker {
	pid_t pid; /* 0 when there is no child */
	int channel;
	KP_VEC(uint8_t) message;
};

struct kp_job {
	void (*work)(int channel, void *context);
	void *context;
	const int *files; /* the descriptors to keep, in any order; each may be -1 */
	size_t file_count;
};

/* Forks, and calls work() in the child, which then exits. */
int kp_worker_start(struct kp_worker *worker, struct kp_job job, struct kp_error *err);

/* Kills and reaps the child, if there is one. Accepts a zeroed worker. */
void kp_worker_stop(struct kp_worker *worker);

/* In the child: sends one message. False if the parent has gone. */
bool kp_worker_send(int channel, const void *message, size_t size);

/* Waits for the next message, which is valid until the next call. Fails if the child exits or the
 * timeout expires (ETIMEDOUT); the child has then been killed, and the error says why. */
int kp_worker_receive(struct kp_worker *worker, uint64_t timeout, struct kp_cursor *message,
		      struct kp_error *err);

#endif
