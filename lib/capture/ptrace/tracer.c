#include "capture/ptrace/tracer.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/containers/hash.h"
#include "base/macros.h"
#include "base/process/child.h"
#include "base/process/priority.h"
#include "capture/ptrace/tracees.h"

/* kprof can open a mapped file only while it is still mapped, so records must not wait long. */
static const uint64_t flush_interval = 20 * KP_MILLISECOND;

enum {
	FLUSH_SIZE = 256 << 10,
	MIN_NICE = -20,
};

/* A late tick samples tracees where they gave up the CPU, and a late restart slows them down. */
static void raise_priority(void)
{
	kp_shorten_slice();
	setpriority(PRIO_PROCESS, 0, MIN_NICE);
	prctl(PR_SET_TIMERSLACK, 1);
}

/* Avoids signals sent to kprof's process group or name. Returns a signalfd for SIGCHLD, or -1. */
static int block_signals(void)
{
	sigset_t signals;
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "kp-tracer");

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	return signalfd(-1, &signals, SFD_NONBLOCK);
}

static void serve_request(struct kp_tracer *tracer)
{
	struct kp_tracer_request request;
	if (recv(tracer->socket, &request, sizeof request, 0) != sizeof request)
		request.op = KP_TRACER_QUIT;

	struct kp_tracer_reply reply = { 0 };
	if (request.op == KP_TRACER_FIND)
		reply.errnum = kp_tracees_find(tracer, request.tid) ? 0 : ESRCH;
	else if (request.op == KP_TRACER_SEIZE)
		reply.errnum = kp_tracees_seize(tracer, request.tid);
	else
		kp_tracees_set_sampling(tracer, request.op == KP_TRACER_START);
	reply.totals.events[0].reading.count = tracer->cpu_time;
	reply.totals.events[0].reading.lost = tracer->lost;
	memcpy(reply.totals.demoted, tracer->demoted, sizeof tracer->demoted);
	send(tracer->socket, &reply, sizeof reply, MSG_NOSIGNAL);
	if (request.op == KP_TRACER_QUIT)
		kp_close(&tracer->socket);
}

static void tick_if_due(struct kp_tracer *tracer)
{
	uint64_t now = kp_now();
	if (now < tracer->next_tick)
		return;
	tracer->tick = now;
	tracer->tick_cpu = (uint32_t)sched_getcpu();
	kp_tracees_tick(tracer);

	/* Each period has one tick, at a random offset: a stop shifts the phase of a tracee's work,
	 * so evenly spaced ticks would keep sampling the same code. Missed ticks are skipped,
	 * because they would all give the same sample. */
	uint64_t start = (kp_now() / tracer->period + 1) * tracer->period;
	tracer->next_tick = start + kp_hash_mix(0, start) % tracer->jitter;
}

/* The CPU time spent in ppoll() bounds how early the tracer can have got its CPU back. */
static void wait_until(struct kp_tracer *tracer, struct pollfd *fds, size_t count, uint64_t time)
{
	uint64_t cpu_time = kp_clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct timespec timeout = kp_timespec(kp_sub_sat(time, kp_now()));
	ppoll(fds, count, &timeout, NULL);
	uint64_t now = tracer->stopped_by = kp_now();
	tracer->woke_after = now - (kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
}

static void run_once(struct kp_tracer *tracer, int sigchld)
{
	struct kp_record_pipe *pipe = &tracer->pipe;
	size_t buffered = pipe->bytes.count;
	bool flush = buffered && (buffered >= FLUSH_SIZE || tracer->socket < 0 ||
				  kp_now() >= tracer->next_flush);
	uint64_t flush_time = buffered && !flush ? tracer->next_flush : UINT64_MAX;
	struct pollfd fds[] = { { sigchld, POLLIN, 0 },
				{ tracer->socket, POLLIN, 0 },
				{ flush ? pipe->fd : -1, POLLOUT, 0 } };
	wait_until(tracer, fds, KP_COUNT(fds), KP_MIN(tracer->next_tick, flush_time));

	tick_if_due(tracer);
	struct signalfd_siginfo ignored;
	if (fds[0].revents && read(sigchld, &ignored, sizeof ignored) > 0) {
		/* A flood of stops must not delay ticks and requests. */
		while (kp_tracees_handle_stop(tracer)) {
			tracer->stopped_by = kp_now();
			if (tracer->stopped_by >= tracer->next_tick) {
				raise(SIGCHLD);
				break;
			}
		}
	}
	if (fds[1].revents)
		serve_request(tracer);
	if (fds[2].revents || pipe->fd < 0) {
		kp_record_pipe_flush(pipe);
		tracer->next_flush = pipe->bytes.count ? 0 : kp_now() + flush_interval;
	}
	if (tracer->socket < 0 && !pipe->bytes.count)
		kp_close(&pipe->fd);
}

_Noreturn void kp_tracer_run(const struct kp_plan *plan, int socket, int pipe)
{
	/* The tracer may outlive kprof, so it must not keep kprof's pipes open. */
	if (!kp_close_all_but(socket, &pipe, 1))
		_exit(EXIT_FAILURE);
	int sigchld = block_signals();
	const struct perf_event_attr *attr = &plan->attrs[0];
	struct kp_tracer tracer = {
		.plan = plan,
		.socket = socket,
		.pipe.fd = pipe,
		.period = attr->sample_period,
		.jitter = attr->sample_period / 2,
		.next_tick = kp_now(),
		.stack = attr->sample_stack_user ? malloc(attr->sample_stack_user) : NULL,
	};
	if (sigchld < 0 || (attr->sample_stack_user && !tracer.stack) || !kp_tracees_init(&tracer))
		_exit(EXIT_FAILURE);
	raise_priority();

	/* PTRACE_DETACH needs a stopped tracee. Exiting detaches them all without a stop. */
	while (tracer.socket >= 0 || tracer.pipe.fd >= 0 || !kp_tracees_can_detach(&tracer))
		run_once(&tracer, sigchld);
	_exit(EXIT_SUCCESS);
}
