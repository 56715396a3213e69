/* rpc.h - have the unprivileged worker serve a list of requests, and read its replies in order.
 *
 * The worker is a fork, so a request is only an index into the caller's memory. The worker runs
 * ahead of the caller. If it crashes or hangs, that request fails, and the next call starts a new
 * worker. The worker parses untrusted bytes, so the caller must validate every reply.
 */
#ifndef KP_BASE_PROCESS_RPC_H
#define KP_BASE_PROCESS_RPC_H

#include "base/process/worker.h"

/* The worker's end of one request. */
struct kp_reply {
	FILE *out;
	int channel;
	uint64_t next_progress;
};

/* Set the members down to `progress`, and zero the rest. */
struct kp_rpc {
	void (*serve)(void *context, size_t request, struct kp_reply *reply); /* in the worker */
	void *context;
	size_t request_count;
	/* Between messages from the worker. It is halved each time that it expires, so that many
	 * files that hang cannot delay the report for long. */
	uint64_t timeout;
	const int *files; /* the descriptors that the worker keeps; each may be -1 */
	size_t file_count;
	void (*progress)(void *context, size_t request, uint64_t amount); /* NULL: none may come */

	struct kp_worker worker;
	size_t first_request; /* for a worker that is starting */
};

/* Starts the worker at a request, and does not wait. kp_rpc_call() does this if it must. */
int kp_rpc_start(struct kp_rpc *rpc, size_t request, struct kp_error *err);

/* Returns the reply to a request, valid until the next call. Make the calls in order. To repeat a
 * request after changing it, call kp_rpc_stop() first. */
int kp_rpc_call(struct kp_rpc *rpc, size_t request, struct kp_cursor *reply, struct kp_error *err);
void kp_rpc_stop(struct kp_rpc *rpc);

/* In the worker: reports progress, which restarts the timeout. It is cheap enough to call often. */
void kp_reply_progress(struct kp_reply *reply, uint64_t amount);

static inline void kp_put_number(uint64_t number, FILE *out)
{
	fwrite_unlocked(&number, sizeof number, 1, out);
}

static inline void kp_put_string(const char *text, FILE *out)
{
	fwrite(text, strlen(text) + 1, 1, out);
}

#endif
