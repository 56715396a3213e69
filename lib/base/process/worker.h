/* worker.h - run risky work in a child process that has given up its privileges.
 *
 * The child has a copy of the caller's memory and the files of its job, but no other descriptor and
 * no terminal. The memory that it may add has a cap. It sends its results back as messages, and if
 * it crashes or hangs, the caller keeps those that came before. The caller must treat every message
 * as untrusted.
 */
#ifndef KP_BASE_PROCESS_WORKER_H
#define KP_BASE_PROCESS_WORKER_H

#include <stdbool.h>
#include <stdint.h>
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
	const int *files; /* the descriptors that it needs, in any order; each may be -1 */
	size_t file_count;
};

/* Forks, and calls work() in the child, which then exits. */
int kp_worker_start(struct kp_worker *worker, struct kp_job job, struct kp_error *err);

/* Ends the child, if there is one. Accepts a zeroed worker. */
void kp_worker_stop(struct kp_worker *worker);

/* In the child: sends one message. False if the parent has gone. */
bool kp_worker_send(int channel, const void *message, size_t size);

/* Waits for the next message, which stays valid until the next call. Fails, saying what became of
 * the child, if it ends or `patience` runs out first, which is ETIMEDOUT; the child is then gone.
 */
int kp_worker_receive(struct kp_worker *worker, uint64_t patience, struct kp_cursor *message,
		      struct kp_error *err);

#endif
