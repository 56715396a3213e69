#include "capture/ptrace/tracees.h"

#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "capture/sys/perf_access.h"

enum {
	FOLLOWING = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
		    PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
	CALL_STOP = SIGTRAP | 0x80,
	/* Of the threads that have long been asleep, about this many are looked at in a tick. */
	SLEEPERS_A_TICK = 64,
};

static const uint64_t long_asleep = KP_SECOND / 2;

struct process {
	struct kp_reported_maps mappings;
	size_t threads;
};

bool kp_tracees_init(struct kp_tracees *family, const struct kp_plan *plan, int records)
{
	size_t stack_size = plan->attrs[0].sample_stack_user;
	*family = (struct kp_tracees){
		.tracing = { .plan = plan,
			     .period = plan->attrs[0].sample_period,
			     .jitter = plan->attrs[0].sample_period / 2,
			     .wants_calls = !plan->attrs[0].exclude_kernel,
			     .stack = stack_size ? malloc(stack_size) : NULL,
			     .outbox.fd = records },
		.threads = kp_idmap_create(sizeof(struct kp_tracee)),
		.processes = kp_idmap_create(sizeof(struct process)),
	};
	return family->threads && family->processes && (family->tracing.stack || !stack_size);
}

static struct kp_tracee *find(const struct kp_tracees *family, pid_t tid)
{
	return kp_idmap_find(family->threads, (uint64_t)tid);
}

bool kp_tracees_has(const struct kp_tracees *family, pid_t tid)
{
	return find(family, tid);
}

static struct kp_tracee *add(struct kp_tracees *family, pid_t pid, pid_t tid)
{
	struct process *process = kp_idmap_insert(family->processes, (uint64_t)pid);
	struct kp_tracee *tracee = process ? kp_idmap_insert(family->threads, (uint64_t)tid) : NULL;
	if (!tracee)
		return NULL;
	kp_tracee_init(tracee, pid, tid, &process->mappings);
	process->threads++;
	family->thread_count++;
	return tracee;
}

static void forget(struct kp_tracees *family, struct kp_tracee *tracee)
{
	struct process *process = kp_idmap_find(family->processes, (uint64_t)tracee->pid);
	if (!--process->threads) {
		kp_vec_deinit(&process->mappings.list);
		kp_idmap_remove(family->processes, (uint64_t)tracee->pid);
	}
	family->thread_count--;
	kp_tracee_deinit(tracee);
	kp_idmap_remove(family->threads, (uint64_t)tracee->tid);
}

static void bury(struct kp_tracees *family, struct kp_tracee *tracee)
{
	kp_tracee_measure(tracee, &family->tracing);
	struct kp_record record = kp_tracee_record(tracee, KP_RECORD_EXIT);
	kp_record_pipe_put(&family->tracing.outbox, &record);
	forget(family, tracee);
}

/* A birth shows twice, in either order: as a stop of the parent, and as one of the child.
 * `parent` is NULL for the second. */
static struct kp_tracee *adopt(struct kp_tracees *family, pid_t tid, const struct kp_tracee *parent)
{
	struct kp_tracee *child = find(family, tid);
	struct kp_proc_status kin;
	if (child || !kp_proc_read_status(tid, &kin) || kin.tracer != getpid() ||
	    !(child = add(family, kin.leader, tid)))
		return child;
	pid_t parent_pid = kin.leader == tid ? kin.parent : kin.leader;
	struct kp_record record = kp_tracee_record(child, KP_RECORD_FORK);
	record.fork.parent_pid = (uint32_t)(parent ? parent->pid : parent_pid);
	record.fork.parent_tid = (uint32_t)(parent ? parent->tid : parent_pid);
	kp_record_pipe_put(&family->tracing.outbox, &record);
	return child;
}

int kp_tracees_attach(struct kp_tracees *family, pid_t tid)
{
	struct kp_proc_stat stat;
	pid_t pid = kp_proc_leader(tid);
	if (adopt(family, tid, NULL))
		return 0;
	/* kprof may be in the target's cgroup, but waits for the tracer and so cannot be traced. */
	if (!pid || pid == getpid() || pid == getppid())
		return ESRCH;
	int errnum = kp_ptrace(PTRACE_SEIZE, tid, FOLLOWING);
	if (errnum)
		return kp_proc_read_thread(pid, tid, &stat) && !stat.ended ? errnum : ESRCH;
	return add(family, pid, tid) ? 0 : ENOMEM;
}

static void measure(void *tracee, void *tracing)
{
	kp_tracee_measure(tracee, tracing);
}

void kp_tracees_set_sampling(struct kp_tracees *family, bool on)
{
	kp_idmap_each(family->threads, measure, &family->tracing);
	family->tracing.sampling = on;
}

static void tick(void *value, void *context)
{
	struct kp_tracee *tracee = value;
	struct kp_tracees *family = context;
	uint64_t stride = family->thread_count / SLEEPERS_A_TICK + 1;
	if (family->tracing.tick < tracee->active_at + long_asleep ||
	    tracee->redo.stage != KP_RESTART_NONE ||
	    (family->ticks + (uint64_t)tracee->tid) % stride == 0)
		kp_tracee_tick(tracee, &family->tracing);
}

void kp_tracees_tick(struct kp_tracees *family)
{
	family->ticks++;
	kp_idmap_each(family->threads, tick, family);
}

static pid_t event_message(pid_t tid)
{
	unsigned long message = 0;
	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return (pid_t)message;
}

/* The kernel gives no privileges to a program whose tracer could take them over. */
static bool is_demoted(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	struct stat status;
	return stat(path, &status) == 0 &&
	       (((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
		((status.st_mode & S_ISGID) && status.st_gid != getegid())) &&
	       !kp_access_is_capable(CAP_SYS_PTRACE);
}

/* Whichever thread ran the program now has the number of the first, and is the only one. */
static struct kp_tracee *follow_exec(struct kp_tracees *family, pid_t pid)
{
	pid_t former_tid = event_message(pid);
	struct kp_tracee *former = former_tid == pid ? NULL : find(family, former_tid);
	struct kp_tracee *tracee = find(family, pid);
	if (former)
		bury(family, former);
	if (tracee && former)
		forget(family, tracee);
	if ((!tracee || former) && !(tracee = add(family, pid, pid)))
		return NULL;

	/* A sample that was waiting would be of the old program, at an address of the new. */
	tracee->caught = false;
	tracee->mappings->list.count = 0;
	kp_proc_read_name(pid, pid, tracee->name);
	struct kp_record record = kp_tracee_record(tracee, KP_RECORD_COMM);
	record.comm.text = tracee->name;
	record.comm.exec = true;
	kp_record_pipe_put(&family->tracing.outbox, &record);
	if (is_demoted(pid))
		memcpy(family->demoted, tracee->name, sizeof family->demoted);
	return tracee;
}

/* `status` is a signal, under one of ptrace's events or none. */
static void handle_stop(struct kp_tracees *family, pid_t tid, int status)
{
	int event = status >> 8;
	int signal = event || status == CALL_STOP ? 0 : status;
	struct kp_tracee *tracee =
		event == PTRACE_EVENT_EXEC ? follow_exec(family, tid) : adopt(family, tid, NULL);
	struct kp_regs stopped;
	int errnum = tracee ? kp_regs_read(&stopped, tid) : ENOMEM;
	if (errnum) {
		if (errnum != ESRCH && kp_ptrace(PTRACE_DETACH, tid, signal) == 0 && tracee)
			forget(family, tracee);
		return;
	}

	bool sampled = tracee->caught;
	uint64_t since = kp_tracee_stopped(tracee, &stopped, &family->tracing);
	if (status == CALL_STOP)
		kp_restart_at_call(&tracee->redo, &stopped, since);
	else if (signal || event == PTRACE_EVENT_STOP)
		kp_restart_at_stop(&tracee->redo, &stopped, signal, since);
	else if (event != PTRACE_EVENT_EXEC)
		adopt(family, event_message(tid), tracee);

	/* A thread that job control has stopped must stay so until SIGCONT. */
	if (event == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP)
		kp_ptrace(PTRACE_LISTEN, tid, 0);
	else
		kp_ptrace(kp_restart_wants_calls(&tracee->redo) ? PTRACE_SYSCALL : PTRACE_CONT, tid,
			  signal);
	if (sampled && kp_now() >= tracee->mappings->due)
		kp_reported_maps_refresh(tracee->mappings, tracee->pid, tid,
					 &family->tracing.outbox);
}

bool kp_tracees_handle_stop(struct kp_tracees *family)
{
	/* To wait for a stop takes its signal away, which would be lost if the tracer were killed.
	 */
	siginfo_t info = { 0 };
	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid)
		return false;
	if (info.si_code == CLD_TRAPPED) {
		/* But a thread that an exec has renumbered obeys no request until it is waited for.
		 */
		if (info.si_status >> 8 == PTRACE_EVENT_EXEC)
			waitid(P_PID, (id_t)info.si_pid, &(siginfo_t){ 0 },
			       WSTOPPED | WNOHANG | __WALL);
		handle_stop(family, info.si_pid, info.si_status);
		return true;
	}
	struct kp_tracee *tracee = find(family, info.si_pid);
	if (tracee)
		bury(family, tracee);
	waitpid(info.si_pid, NULL, WNOHANG | __WALL);
	return true;
}

static void check_settled(void *value, void *context)
{
	const struct kp_tracee *tracee = value;
	*(bool *)context &= !tracee->interrupted && !kp_restart_is_short_io(&tracee->redo);
}

bool kp_tracees_is_settled(struct kp_tracees *family)
{
	bool settled = true;
	kp_idmap_each(family->threads, check_settled, &settled);
	return settled;
}
