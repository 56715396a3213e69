#include "base/process/rpc.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

/* The first byte of a message. */
enum {
	PROGRESS,
	REPLY
};

/* Progress cannot extend one request beyond this many timeouts. */
enum {
	MAX_TIMEOUTS_PER_REQUEST = 10
};

static const uint64_t min_timeout = 2 * KP_SECOND;
static const uint64_t progress_interval = 200 * KP_MILLISECOND;

void kp_reply_progress(struct kp_reply *reply, uint64_t amount)
{
	if (kp_now() < reply->next_progress)
		return;
	reply->next_progress = kp_now() + progress_interval;
	uint8_t message[1 + sizeof amount] = { PROGRESS };
	memcpy(message + 1, &amount, sizeof amount);
	kp_worker_send(reply->channel, message, sizeof message);
}

static void serve_requests(int channel, void *context)
{
	const struct kp_rpc *rpc = context;
	for (size_t request = rpc->first_request; request < rpc->request_count; request++) {
		KP_AUTO_FREE char *message = NULL;
		size_t size;
		struct kp_reply reply = { open_memstream(&message, &size), channel,
					  kp_now() + progress_interval };
		if (!reply.out)
			return;
		fputc(REPLY, reply.out);
		rpc->serve(rpc->context, request, &reply);
		if (!kp_close_memstream(reply.out, &message) ||
		    !kp_worker_send(channel, message, size))
			return;
	}
}

static int await_reply(struct kp_rpc *rpc, size_t request, struct kp_cursor *reply,
		       struct kp_error *err)
{
	uint64_t limit = MAX_TIMEOUTS_PER_REQUEST * rpc->timeout;
	for (uint64_t spent = 0; spent < limit;) {
		uint64_t before = kp_now();
		if (kp_worker_receive(&rpc->worker, rpc->timeout, reply, err))
			return -1;
		if (kp_cursor_u8(reply) == REPLY)
			return 0;
		if (!rpc->progress) {
			kp_rpc_stop(rpc);
			return kp_fail(err, 0, "reading it gave a garbled answer");
		}
		rpc->progress(rpc->context, request, kp_cursor_u64(reply));
		/* A longer wait means that kprof itself was stopped, which does not count. */
		spent += KP_MIN(kp_now() - before, rpc->timeout);
	}
	kp_rpc_stop(rpc);
	kp_error_set(err, 0, "reading it took over %g s", kp_seconds(limit));
	err->errnum = ETIMEDOUT;
	return -1;
}

int kp_rpc_start(struct kp_rpc *rpc, size_t request, struct kp_error *err)
{
	struct kp_job job = { serve_requests, rpc, rpc->files, rpc->file_count };
	rpc->first_request = request;
	return kp_worker_start(&rpc->worker, job, err);
}

int kp_rpc_call(struct kp_rpc *rpc, size_t request, struct kp_cursor *reply, struct kp_error *err)
{
	if (!rpc->worker.pid && kp_rpc_start(rpc, request, err))
		return -1;
	if (await_reply(rpc, request, reply, err) == 0)
		return 0;
	if (err->errnum == ETIMEDOUT)
		rpc->timeout = KP_MAX(rpc->timeout / 2, min_timeout);
	return -1;
}

void kp_rpc_stop(struct kp_rpc *rpc)
{
	kp_worker_stop(&rpc->worker);
}
