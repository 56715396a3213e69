#include "symbolize/resident.h"

#include <poll.h>
#include <sys/socket.h>

#include "symbolize/module_cache.h"
#include "symbolize/request.h"

struct server {
	int socket;
	struct kp_module_cache cache;
};

/* This runs in the worker. Exiting makes the client fork a worker for the lookup. */
static void serve_next(void *context, size_t request, struct kp_reply *reply)
{
	(void)request;
	struct server *server = context;
	KP_AUTO(kp_lookup_deinit) struct kp_lookup lookup = { 0 };
	uint64_t round;
	if (!kp_lookup_receive(server->socket, &lookup, &round))
		_exit(EXIT_FAILURE);
	kp_module_cache_serve(&server->cache, &lookup, round, reply);
}

static void start(struct kp_resident *resident)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	KP_AUTO_CLOSE int ours = ends[0];
	KP_AUTO_CLOSE int theirs = ends[1];
	struct server server = { .socket = theirs };
	struct kp_rpc rpc = { serve_next, &server, SIZE_MAX, .files = &theirs, .file_count = 1 };
	struct kp_error ignored;
	if (kp_rpc_start(&rpc, 0, &ignored))
		return;
	resident->worker = rpc.worker;
	resident->socket = kp_take_fd(&ours);
}

void kp_resident_begin_round(struct kp_resident *resident, bool is_in_use)
{
	resident->round++;
	/* A fork may still kill the worker by its pid, which reaping would free for reuse. */
	if (is_in_use)
		return;
	struct pollfd hangup = { .fd = resident->socket };
	if (resident->worker.pid && poll(&hangup, 1, 0) == 0)
		return;
	kp_resident_stop(resident);
	start(resident);
}

void kp_resident_stop(struct kp_resident *resident)
{
	kp_worker_stop(&resident->worker);
	if (resident->socket > 0)
		kp_close(&resident->socket);
}

bool kp_resident_send(struct kp_resident *resident, const struct kp_lookup *lookup)
{
	return resident && resident->worker.pid && kp_lookup_can_be_sent(lookup) &&
	       kp_lookup_send(resident->socket, lookup, resident->round);
}
