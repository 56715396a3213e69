/* The sampler that uses ptrace: kprof's end of it. The work is done by the tracer. */
#include "capture/ptrace/ptrace_sampler.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/macros.h"
#include "capture/ptrace/record_pipe.h"
#include "capture/ptrace/tracer.h"
#include "capture/sys/ptrace_access.h"

enum {
	PIPE_SIZE = 1 << 20, /* the most that an ordinary user may ask for */
	PATIENCE_MILLISECONDS = 200,
};

struct ptrace_sampler {
	struct kp_sampler base;
	struct kp_record_sink sink;
	pid_t tracer;
	int orders;
	struct kp_record_pipe inbox;
};

static int tracer_has_gone(struct kp_error *err)
{
	return kp_fail(err, 0, "the process that traced the target was killed");
}

static struct kp_tracer_reply ask(const struct ptrace_sampler *sampler,
				  struct kp_tracer_request order)
{
	struct kp_tracer_reply answer;
	if (TEMP_FAILURE_RETRY(send(sampler->orders, &order, sizeof order, MSG_NOSIGNAL)) < 0 ||
	    TEMP_FAILURE_RETRY(recv(sampler->orders, &answer, sizeof answer, 0)) != sizeof answer)
		return (struct kp_tracer_reply){ .errnum = EPIPE };
	return answer;
}

/* A tracer that is still seeing a system call through is left to end by itself. */
static void destroy(void *self)
{
	struct ptrace_sampler *sampler = self;
	if (!sampler)
		return;
	kp_close(&sampler->orders);
	kp_record_pipe_deinit(&sampler->inbox);
	struct timespec pause = kp_timespec(KP_MILLISECOND);
	for (int waited = 0; sampler->tracer > 0 && waited < PATIENCE_MILLISECONDS &&
			     waitpid(sampler->tracer, NULL, WNOHANG) == 0;
	     waited++)
		nanosleep(&pause, NULL);
	free(sampler);
}

static bool covers(void *self, pid_t tid)
{
	return ask(self, (struct kp_tracer_request){ KP_TRACER_FIND, tid }).errnum == 0;
}

static int attach(void *self, pid_t tid, struct kp_error *err)
{
	int errnum = ask(self, (struct kp_tracer_request){ KP_TRACER_ATTACH, tid }).errnum;
	if (errnum == EPIPE)
		return tracer_has_gone(err);
	if (errnum)
		kp_ptrace_diagnose(tid, errnum, err);
	return errnum ? -1 : 0;
}

static void set_sampling(void *self, bool on)
{
	ask(self, (struct kp_tracer_request){ .kind = on ? KP_TRACER_START : KP_TRACER_STOP });
}

static bool add_descriptors(void *self, kp_pollfds *polled)
{
	const struct ptrace_sampler *sampler = self;
	return kp_vec_push(polled, (struct pollfd){ sampler->inbox.fd, POLLIN, 0 });
}

static int drain(void *self, struct kp_error *err)
{
	struct ptrace_sampler *sampler = self;
	if (kp_record_pipe_receive(&sampler->inbox, sampler->sink, err))
		return -1;
	return sampler->inbox.fd < 0 ? tracer_has_gone(err) : 0;
}

static void take_totals(const struct kp_tracer_reply *answer, struct kp_totals *totals)
{
	*totals = (struct kp_totals){ .events[0].reading = { .count = answer->cpu_time,
							     .lost = answer->lost } };
	memcpy(totals->demoted, answer->demoted, sizeof totals->demoted);
}

/* Every answer has them, and to look for a thread changes nothing. */
static void read_totals(void *self, struct kp_totals *totals)
{
	struct kp_tracer_reply answer =
		ask(self, (struct kp_tracer_request){ .kind = KP_TRACER_FIND });
	take_totals(&answer, totals);
}

static int finish(void *self, struct kp_totals *totals, struct kp_error *err)
{
	struct ptrace_sampler *sampler = self;
	struct kp_tracer_reply answer =
		ask(sampler, (struct kp_tracer_request){ .kind = KP_TRACER_LEAVE });
	if (answer.errnum)
		return tracer_has_gone(err);
	while (sampler->inbox.fd >= 0) {
		poll(&(struct pollfd){ sampler->inbox.fd, POLLIN, 0 }, 1, -1);
		if (kp_record_pipe_receive(&sampler->inbox, sampler->sink, err))
			return -1;
	}
	take_totals(&answer, totals);
	return 0;
}

static const struct kp_sampler_ops methods = {
	destroy, covers, attach, set_sampling, add_descriptors, drain, drain, read_totals, finish,
};

KP_DEFINE_CLEANUP(struct ptrace_sampler, destroy)

int kp_ptrace_sampler_access(struct kp_access *access, struct kp_error *err)
{
	/* Time in the kernel is sampled, although it is charged to the user code that called it. */
	*access = (struct kp_access){ .kernel_mode = true };
	return kp_ptrace_check(err);
}

struct kp_sampler *kp_ptrace_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
					    struct kp_error *err)
{
	KP_AUTO(destroy_p) struct ptrace_sampler *sampler = malloc(sizeof *sampler);
	if (!sampler)
		return kp_no_memory_null(err);
	int orders[2] = { -1, -1 };
	int records[2] = { -1, -1 };
	bool opened = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders) == 0 &&
		      pipe2(records, O_CLOEXEC | O_NONBLOCK) == 0;
	*sampler = (struct ptrace_sampler){
		.base.methods = &methods, .sink = sink, .orders = orders[0], .inbox.fd = records[0]
	};
	KP_AUTO_CLOSE int its_orders = orders[1];
	KP_AUTO_CLOSE int its_records = records[1];
	if (!opened || (sampler->tracer = fork()) < 0)
		return kp_fail_null(err, errno, "cannot start a process to trace the target");
	if (sampler->tracer == 0)
		kp_tracer_run(plan, its_orders, its_records);
	fcntl(sampler->inbox.fd, F_SETPIPE_SZ, PIPE_SIZE);
	return &KP_TAKE(sampler)->base;
}
