#include "capture/ptrace/tracer.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/containers/hash.h"
#include "base/macros.h"
#include "base/process/child.h"
#include "base/process/priority.h"
#include "capture/ptrace/tracees.h"

/* A file can be taken hold of only while some process has it mapped, so records must not wait. */
static const uint64_t sending_interval = 20 * KP_MILLISECOND;

enum {
	WORTH_SENDING = 256 << 10,
	HIGHEST_PRIORITY = -20,
};

struct tracer {
	struct kp_tracees family;
	int orders; /* -1 once it is to leave */
	int stops;  /* readable when a thread has stopped or ended */
	uint64_t next_tick, next_sending;
};

/* A late tick finds threads where they gave up the CPU, and a late answer to a stop slows them. */
static void ask_for_promptness(void)
{
	kp_shorten_slice();
	setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
	prctl(PR_SET_TIMERSLACK, 1);
}

/* Keeps clear of the signals that are meant for kprof, by its process group or by its name. Returns
 * the descriptor for stops, or -1. */
static int stand_apart(void)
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

static void obey(struct tracer *tracer)
{
	struct kp_tracees *family = &tracer->family;
	struct kp_tracer_request order;
	if (recv(tracer->orders, &order, sizeof order, 0) != sizeof order)
		order.kind = KP_TRACER_LEAVE;

	struct kp_tracer_reply answer = { 0 };
	if (order.kind == KP_TRACER_FIND)
		answer.errnum = kp_tracees_has(family, order.tid) ? 0 : ESRCH;
	else if (order.kind == KP_TRACER_ATTACH)
		answer.errnum = kp_tracees_attach(family, order.tid);
	else
		kp_tracees_set_sampling(family, order.kind == KP_TRACER_START);
	answer.cpu_time = family->tracing.cpu_time;
	answer.lost = family->tracing.lost;
	memcpy(answer.demoted, family->demoted, sizeof answer.demoted);
	send(tracer->orders, &answer, sizeof answer, MSG_NOSIGNAL);
	if (order.kind == KP_TRACER_LEAVE)
		kp_close(&tracer->orders);
}

/* Each period has one tick, at no fixed point. A stop shifts the phase of a thread's
 * work, so ticks at even intervals would keep finding it at one point. Those that were missed are
 * not made up for, since they would all find the same thing. */
static void schedule_tick(struct tracer *tracer)
{
	const struct kp_tracer_state *tracing = &tracer->family.tracing;
	uint64_t start = (kp_now() / tracing->period + 1) * tracing->period;
	tracer->next_tick = start + kp_hash_mix(0, start) % tracing->jitter;
}

static void tick_if_due(struct tracer *tracer)
{
	struct kp_tracer_state *tracing = &tracer->family.tracing;
	uint64_t now = kp_now();
	if (now < tracer->next_tick)
		return;
	tracing->tick = now;
	tracing->tick_cpu = (uint32_t)sched_getcpu();
	kp_tracees_tick(&tracer->family);
	schedule_tick(tracer);
}

static bool should_send(const struct tracer *tracer)
{
	size_t size = tracer->family.tracing.outbox.bytes.count;
	return size &&
	       (size >= WORTH_SENDING || tracer->orders < 0 || kp_now() >= tracer->next_sending);
}

/* Going to sleep and waking take CPU time too, and that bounds when the tracer took its CPU. */
static void await(struct kp_tracer_state *tracing, struct pollfd *polled, size_t count,
		  uint64_t deadline)
{
	uint64_t cpu_time = kp_clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct timespec timeout = kp_timespec(kp_sub_sat(deadline, kp_now()));
	ppoll(polled, count, &timeout, NULL);
	tracing->stopped_by = kp_now();
	tracing->arrived_by =
		tracing->stopped_by - (kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
}

static void work(struct tracer *tracer)
{
	struct kp_tracer_state *tracing = &tracer->family.tracing;
	struct kp_record_pipe *outbox = &tracing->outbox;
	bool sending = should_send(tracer);
	uint64_t deadline = outbox->bytes.count && !sending
				    ? KP_MIN(tracer->next_tick, tracer->next_sending)
				    : tracer->next_tick;
	struct pollfd polled[] = { { tracer->stops, POLLIN, 0 },
				   { tracer->orders, POLLIN, 0 },
				   { sending ? outbox->fd : -1, POLLOUT, 0 } };
	await(tracing, polled, KP_COUNT(polled), deadline);

	tick_if_due(tracer);
	struct signalfd_siginfo ignored;
	if (polled[0].revents && read(tracer->stops, &ignored, sizeof ignored) > 0) {
		/* A storm of signals must not keep the tracer from its ticks and its orders. */
		while (kp_tracees_handle_stop(&tracer->family)) {
			tracing->stopped_by = kp_now();
			if (tracing->stopped_by >= tracer->next_tick) {
				raise(SIGCHLD);
				break;
			}
		}
	}
	if (polled[1].revents)
		obey(tracer);
	if (polled[2].revents || outbox->fd < 0) {
		kp_record_pipe_flush(outbox);
		tracer->next_sending = outbox->bytes.count ? 0 : kp_now() + sending_interval;
	}
	if (tracer->orders < 0 && !outbox->bytes.count)
		kp_close(&outbox->fd);
}

_Noreturn void kp_tracer_run(const struct kp_plan *plan, int orders, int records)
{
	/* Whoever waits for one of kprof's pipes to close must not wait for the tracer. */
	if (!kp_close_all_but(orders, &records, 1))
		_exit(EXIT_FAILURE);
	struct tracer tracer = { .orders = orders, .stops = stand_apart(), .next_tick = kp_now() };
	if (tracer.stops < 0 || !kp_tracees_init(&tracer.family, plan, records))
		_exit(EXIT_FAILURE);
	ask_for_promptness();

	/* To detach a thread, it must be stopped. The end of the tracer lets all go as they are. */
	while (tracer.orders >= 0 || tracer.family.tracing.outbox.fd >= 0 ||
	       !kp_tracees_is_settled(&tracer.family))
		work(&tracer);
	_exit(EXIT_SUCCESS);
}
