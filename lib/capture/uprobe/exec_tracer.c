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
	EVENT_SHIFT = 8, /* of the event in the status of a stop */
	FOLLOW =
		PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC,
	FOLLOW_TO_THE_END = FOLLOW | PTRACE_O_TRACEEXIT,
};

struct order {
	enum {
		ORDER_SEIZE,
		ORDER_RULE,
		ORDER_WATCH_ALL_EXITS,
	} kind;
	pid_t tid;
	int detail; /* the options, or the verdict */
};

/* The child's half. */

struct post {
	int channel;
	bool all_exits;
};

static long trace(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, request, tid, address, data);
}

static bool is_first_thread(pid_t tid)
{
	return syscall(SYS_tgkill, tid, tid, 0) == 0 || errno == EPERM;
}

static void tell(const struct post *post, enum kp_stop_kind kind, pid_t tid, uint64_t detail)
{
	struct kp_stop_event notice = { kind, tid, kp_now(), detail };
	if (send(post->channel, &notice, sizeof notice, MSG_NOSIGNAL) < 0)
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

static void obey(struct post *post, const struct order *order)
{
	if (order->kind == ORDER_SEIZE)
		tell(post, KP_STOP_REPLY, order->tid, (uint64_t)seize(order->tid, order->detail));
	else if (order->kind == ORDER_WATCH_ALL_EXITS)
		post->all_exits = true;
	else
		trace(order->detail == KP_RESUME_DETACH ? PTRACE_DETACH : PTRACE_CONT, order->tid,
		      0, order->detail == KP_RESUME_WITH_SIGNAL ? KP_LOADER_SIGNAL : 0);
}

static bool may_be_bell(pid_t tid, int signal)
{
	siginfo_t info = { 0 };
	return signal == KP_LOADER_SIGNAL &&
	       trace(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&info) == 0 && info.si_code == SI_KERNEL;
}

static void handle_stop(const struct post *post, pid_t tid, int status)
{
	int event = status >> EVENT_SHIFT;
	int signal = status & UINT8_MAX;
	/* A signal whose stop was never waited for is delivered even if the warden dies now. */
	if (!event && !may_be_bell(tid, signal)) {
		trace(PTRACE_CONT, tid, 0, (uintptr_t)signal);
		return;
	}
	siginfo_t info = { 0 };
	waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL);
	if (!info.si_pid)
		return;
	/* It was killed meanwhile, or its number has passed to a thread that ran a program. */
	event = info.si_status >> EVENT_SHIFT;

	if (!event) {
		struct __ptrace_syscall_info state = { 0 };
		trace(PTRACE_GET_SYSCALL_INFO, tid, sizeof state, (uintptr_t)&state);
		tell(post, KP_STOP_LOADER, tid, state.instruction_pointer);
	} else if (event == PTRACE_EVENT_EXEC) {
		unsigned long former = 0;
		trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&former);
		trace(PTRACE_SETOPTIONS, tid, 0, FOLLOW_TO_THE_END);
		tell(post, KP_STOP_EXEC, tid, former);
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		trace(PTRACE_LISTEN, tid, 0, 0); /* job control: it stays stopped until SIGCONT */
	} else if (event == PTRACE_EVENT_STOP && is_first_thread(tid)) {
		tell(post, KP_STOP_FORK, tid, 0);
	} else if (event == PTRACE_EVENT_EXIT && (post->all_exits || is_first_thread(tid))) {
		tell(post, KP_STOP_EXITING, tid, 0);
	} else {
		trace(PTRACE_CONT, tid, 0, 0);
	}
}

/* False if no thread needs anything. */
static bool attend(const struct post *post)
{
	siginfo_t info = { 0 };
	waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL);
	pid_t tid = info.si_pid;
	if (tid && (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)) {
		handle_stop(post, tid, info.si_status);
	} else if (tid) {
		/* Its number cannot be used again before the wait, so notices stay in order. */
		if (is_first_thread(tid))
			tell(post, KP_STOP_EXITED, tid, 0);
		waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
	}
	return tid;
}

static _Noreturn void keep_watch(int channel, pid_t parent)
{
	/* Signals for kprof's process group are kprof's to answer. */
	sigset_t signals;
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	if (!kp_die_with_parent(parent) || !kp_close_all_but(channel, NULL, 0))
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, "kprof-warden");

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	struct post post = { .channel = channel };
	struct pollfd polled[] = { { post.channel, POLLIN, 0 },
				   { signalfd(-1, &signals, SFD_NONBLOCK), POLLIN, 0 } };
	while (polled[1].fd >= 0) {
		struct order order;
		ssize_t got;
		while ((got = recv(post.channel, &order, sizeof order, MSG_DONTWAIT)) > 0)
			obey(&post, &order);
		if (got == 0)
			break;
		struct signalfd_siginfo ignored;
		if (!attend(&post) && read(polled[1].fd, &ignored, sizeof ignored) < 0)
			poll(polled, 2, -1);
	}
	_exit(EXIT_SUCCESS);
}

/* kprof's half. */

int kp_exec_tracer_start(struct kp_exec_tracer *warden, struct kp_error *err)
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
		keep_watch(theirs, parent);
	*warden = (struct kp_exec_tracer){ .pid = pid, .channel = kp_take_fd(&ours) };
	return 0;
}

void kp_exec_tracer_stop(struct kp_exec_tracer *warden)
{
	if (!warden->pid)
		return;
	kill(warden->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(warden->pid, NULL, 0));
	kp_close(&warden->channel);
	kp_vec_deinit(&warden->notices);
	*warden = (struct kp_exec_tracer){ .channel = -1 };
}

/* Appends one notice. A warden that cannot be listened to is stopped, which frees all it holds. */
static bool receive(struct kp_exec_tracer *warden, int flags)
{
	if (!warden->pid)
		return false;
	struct kp_stop_event notice;
	ssize_t got = TEMP_FAILURE_RETRY(recv(warden->channel, &notice, sizeof notice, flags));
	if (got < 0 && errno == EAGAIN)
		return false;
	if (got != sizeof notice || !kp_vec_push(&warden->notices, notice))
		kp_exec_tracer_stop(warden);
	return warden->pid;
}

static void give(struct kp_exec_tracer *warden, struct order order)
{
	/* If both sides waited for room to send, neither would ever read. */
	while (receive(warden, MSG_DONTWAIT))
		;
	if (warden->pid)
		TEMP_FAILURE_RETRY(send(warden->channel, &order, sizeof order, MSG_NOSIGNAL));
}

int kp_exec_tracer_seize(struct kp_exec_tracer *warden, pid_t tid, bool is_held_command)
{
	give(warden,
	     (struct order){ ORDER_SEIZE, tid, is_held_command ? FOLLOW : FOLLOW_TO_THE_END });
	while (receive(warden, 0)) {
		if (kp_vec_last(&warden->notices)->kind == KP_STOP_REPLY)
			return (int)warden->notices.items[--warden->notices.count].detail;
	}
	return EPIPE;
}

uint64_t kp_exec_tracer_cpu_time(const struct kp_exec_tracer *warden)
{
	clockid_t clock;
	return warden->pid && !clock_getcpuclockid(warden->pid, &clock) ? kp_clock_read(clock) : 0;
}

void kp_exec_tracer_watch_all_exits(struct kp_exec_tracer *warden)
{
	give(warden, (struct order){ .kind = ORDER_WATCH_ALL_EXITS });
}

bool kp_exec_tracer_next(struct kp_exec_tracer *warden, struct kp_stop_event *notice)
{
	if (warden->notices_taken == warden->notices.count) {
		warden->notices_taken = warden->notices.count = 0;
		if (!receive(warden, MSG_DONTWAIT))
			return false;
	}
	*notice = warden->notices.items[warden->notices_taken++];
	return true;
}

void kp_exec_tracer_resume(struct kp_exec_tracer *warden, pid_t tid, enum kp_resume_action verdict)
{
	give(warden, (struct order){ ORDER_RULE, tid, (int)verdict });
}
