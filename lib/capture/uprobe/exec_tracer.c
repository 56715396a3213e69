#include "capture/uprobe/exec_tracer.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process/child.h"
#include "capture/uprobe/uprobes.h"

enum {
	EVENT_SHIFT = 8, /* of PTRACE_EVENT_* in si_status */
	OPTIONS =
		PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC,
	OPTIONS_WITH_EXIT = OPTIONS | PTRACE_O_TRACEEXIT,
	WATCH_ALL_EXITS = -1,
};

/* From kprof to the tracer. */
struct request {
	int op; /* PTRACE_SEIZE, PTRACE_CONT, PTRACE_DETACH or WATCH_ALL_EXITS */
	pid_t tid;
	int data; /* as for ptrace(): the options, or the signal to deliver */
};

/* The code that runs in the tracer process. */

struct child {
	int channel;
	bool all_exits;
};

static long trace(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, request, tid, address, data);
}

static bool is_leader(pid_t tid)
{
	return syscall(SYS_tgkill, tid, tid, 0) == 0 || errno == EPERM;
}

static void report(const struct child *child, enum kp_stop_kind kind, pid_t tid, uint64_t detail)
{
	struct kp_stop_event event = { kind, tid, kp_now(), detail };
	if (send(child->channel, &event, sizeof event, MSG_NOSIGNAL) < 0)
		_exit(EXIT_FAILURE);
}

static int seize(pid_t tid, int options)
{
	if (trace(PTRACE_SEIZE, tid, 0, (uintptr_t)options) == 0)
		return 0;
	int errnum = errno;
	KP_AUTO_FREE char *status = kp_read_text("/proc/%d/status", tid);
	if (!status)
		return ESRCH;
	if (strtol(kp_labelled_value(status, "TracerPid:") ?: "", NULL, 10) == getpid())
		return EALREADY;
	return strchr("ZX", *(kp_labelled_value(status, "State:") ?: "X")) ? ESRCH : errnum;
}

static void serve_request(struct child *child, struct request request)
{
	if (request.op == PTRACE_SEIZE)
		report(child, KP_STOP_REPLY, request.tid,
		       (uint64_t)seize(request.tid, request.data));
	else if (request.op == WATCH_ALL_EXITS)
		child->all_exits = true;
	else
		trace(request.op, request.tid, 0, (uintptr_t)request.data);
}

static bool may_be_loader_probe(pid_t tid, int signal)
{
	siginfo_t info = { 0 };
	return signal == KP_LOADER_SIGNAL &&
	       trace(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&info) == 0 && info.si_code == SI_KERNEL;
}

static void handle_stop(const struct child *child, pid_t tid, int status)
{
	int event = status >> EVENT_SHIFT;
	int signal = status & UINT8_MAX;
	/* The stop is not consumed, so its signal is delivered even if the tracer dies now. */
	if (!event && !may_be_loader_probe(tid, signal)) {
		trace(PTRACE_CONT, tid, 0, (uintptr_t)signal);
		return;
	}
	siginfo_t info = { 0 };
	waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL);
	if (!info.si_pid)
		return;
	/* The event may have changed, if the tracee was killed or exec reused its tid. */
	event = info.si_status >> EVENT_SHIFT;

	if (!event) {
		struct __ptrace_syscall_info state = { 0 };
		trace(PTRACE_GET_SYSCALL_INFO, tid, sizeof state, (uintptr_t)&state);
		report(child, KP_STOP_LOADER, tid, state.instruction_pointer);
	} else if (event == PTRACE_EVENT_EXEC) {
		unsigned long former = 0;
		trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&former);
		trace(PTRACE_SETOPTIONS, tid, 0, OPTIONS_WITH_EXIT);
		report(child, KP_STOP_EXEC, tid, former);
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		trace(PTRACE_LISTEN, tid, 0, 0); /* a group-stop must last until SIGCONT */
	} else if (event == PTRACE_EVENT_STOP && is_leader(tid)) {
		report(child, KP_STOP_FORK, tid, 0);
	} else if (event == PTRACE_EVENT_EXIT && (child->all_exits || is_leader(tid))) {
		report(child, KP_STOP_EXITING, tid, 0);
	} else {
		trace(PTRACE_CONT, tid, 0, 0);
	}
}

/* Handles one ptrace-stop or exit. False if there is none. */
static bool handle_next_stop(const struct child *child)
{
	siginfo_t info = { 0 };
	waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL);
	pid_t tid = info.si_pid;
	if (tid && (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)) {
		handle_stop(child, tid, info.si_status);
	} else if (tid) {
		/* Report before reaping frees the tid for reuse, so that events stay in order. */
		if (is_leader(tid))
			report(child, KP_STOP_EXITED, tid, 0);
		waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
	}
	return tid;
}

static _Noreturn void run_child(int channel, pid_t parent)
{
	/* kprof itself handles the signals that are sent to its process group. */
	sigset_t signals;
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	if (!kp_die_with_parent(parent) || !kp_close_all_but(channel, NULL, 0))
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, "kprof-warden");

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	struct child child = { .channel = channel };
	struct pollfd polled[] = { { child.channel, POLLIN, 0 },
				   { signalfd(-1, &signals, SFD_NONBLOCK), POLLIN, 0 } };
	while (polled[1].fd >= 0) {
		struct request request;
		ssize_t got;
		while ((got = recv(child.channel, &request, sizeof request, MSG_DONTWAIT)) > 0)
			serve_request(&child, request);
		if (got == 0)
			break;
		struct signalfd_siginfo ignored;
		if (!handle_next_stop(&child) && read(polled[1].fd, &ignored, sizeof ignored) < 0)
			poll(polled, 2, -1);
	}
	_exit(EXIT_SUCCESS);
}

/* The code that runs in kprof. */

int kp_exec_tracer_start(struct kp_exec_tracer *tracer, struct kp_error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return kp_fail(err, errno, "cannot make a socket");
	KP_AUTO_CLOSE int ours = ends[0];
	KP_AUTO_CLOSE int theirs = ends[1];

	pid_t parent = getpid();
	pid_t pid = fork();
	if (pid < 0)
		return kp_fail(err, errno, "cannot start a process to follow the target");
	if (pid == 0)
		run_child(theirs, parent);
	*tracer = (struct kp_exec_tracer){ .pid = pid, .channel = kp_take_fd(&ours) };
	return 0;
}

void kp_exec_tracer_stop(struct kp_exec_tracer *tracer)
{
	if (!tracer->pid)
		return;
	kill(tracer->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(tracer->pid, NULL, 0));
	kp_close(&tracer->channel);
	kp_vec_deinit(&tracer->events);
	*tracer = (struct kp_exec_tracer){ .channel = -1 };
}

/* Queues one event. On any failure it kills the tracer, so that no tracee stays stopped. */
static bool receive(struct kp_exec_tracer *tracer, int flags)
{
	if (!tracer->pid)
		return false;
	struct kp_stop_event event;
	ssize_t got = TEMP_FAILURE_RETRY(recv(tracer->channel, &event, sizeof event, flags));
	if (got < 0 && errno == EAGAIN)
		return false;
	if (got != sizeof event || !kp_vec_push(&tracer->events, event))
		kp_exec_tracer_stop(tracer);
	return tracer->pid;
}

static void send_request(struct kp_exec_tracer *tracer, int op, pid_t tid, int data)
{
	struct request request = { op, tid, data };
	/* Read first: if both sides blocked in send(), they would deadlock. */
	while (receive(tracer, MSG_DONTWAIT))
		;
	if (tracer->pid)
		TEMP_FAILURE_RETRY(send(tracer->channel, &request, sizeof request, MSG_NOSIGNAL));
}

int kp_exec_tracer_seize(struct kp_exec_tracer *tracer, pid_t tid, bool is_unstarted)
{
	send_request(tracer, PTRACE_SEIZE, tid, is_unstarted ? OPTIONS : OPTIONS_WITH_EXIT);
	while (receive(tracer, 0)) {
		if (kp_vec_last(&tracer->events)->kind == KP_STOP_REPLY)
			return (int)tracer->events.items[--tracer->events.count].detail;
	}
	return EPIPE;
}

uint64_t kp_exec_tracer_cpu_time(const struct kp_exec_tracer *tracer)
{
	clockid_t clock;
	return tracer->pid && !clock_getcpuclockid(tracer->pid, &clock) ? kp_clock_read(clock) : 0;
}

void kp_exec_tracer_watch_all_exits(struct kp_exec_tracer *tracer)
{
	send_request(tracer, WATCH_ALL_EXITS, 0, 0);
}

bool kp_exec_tracer_next(struct kp_exec_tracer *tracer, struct kp_stop_event *event)
{
	if (tracer->next_event == tracer->events.count) {
		tracer->next_event = tracer->events.count = 0;
		if (!receive(tracer, MSG_DONTWAIT))
			return false;
	}
	*event = tracer->events.items[tracer->next_event++];
	return true;
}

void kp_exec_tracer_resume(struct kp_exec_tracer *tracer, pid_t tid, enum kp_resume_action action)
{
	send_request(tracer, action == KP_RESUME_DETACH ? PTRACE_DETACH : PTRACE_CONT, tid,
		     action == KP_RESUME_WITH_SIGNAL ? KP_LOADER_SIGNAL : 0);
}
