#include "capture/ptrace/tracees.h"

#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "capture/sys/perf_access.h"

enum {
	SEIZE_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
	SYSCALL_STOP = SIGTRAP | 0x80,
	/* Each tick checks about this many of the tracees that have slept for `long_sleep`. */
	SLEEPERS_PER_TICK = 64,
};

static const uint64_t long_sleep = KP_SECOND / 2;

struct process {
	struct kp_reported_maps maps;
	size_t threads;
};

bool kp_tracees_init(struct kp_tracer *tracer)
{
	tracer->threads = kp_idmap_create(sizeof(struct kp_tracee));
	tracer->processes = kp_idmap_create(sizeof(struct process));
	return tracer->threads && tracer->processes;
}

struct kp_tracee *kp_tracees_find(const struct kp_tracer *tracer, pid_t tid)
{
	return kp_idmap_find(tracer->threads, (uint64_t)tid);
}

static struct kp_tracee *add_tracee(struct kp_tracer *tracer, pid_t pid, pid_t tid)
{
	struct process *process = kp_idmap_insert(tracer->processes, (uint64_t)pid);
	struct kp_tracee *tracee = process ? kp_idmap_insert(tracer->threads, (uint64_t)tid) : NULL;
	if (!tracee)
		return NULL;
	kp_tracee_init(tracee, pid, tid, &process->maps);
	process->threads++;
	tracer->thread_count++;
	return tracee;
}

static void remove_tracee(struct kp_tracer *tracer, struct kp_tracee *tracee)
{
	struct process *process = kp_idmap_find(tracer->processes, (uint64_t)tracee->pid);
	if (!--process->threads) {
		kp_vec_deinit(&process->maps.list);
		kp_idmap_remove(tracer->processes, (uint64_t)tracee->pid);
	}
	tracer->thread_count--;
	kp_close(&tracee->stat_fd);
	kp_idmap_remove(tracer->threads, (uint64_t)tracee->tid);
}

static void handle_exit(struct kp_tracer *tracer, struct kp_tracee *tracee)
{
	kp_tracee_update_stat(tracee, tracer);
	struct kp_record record = kp_tracee_record(tracee, KP_RECORD_EXIT);
	kp_record_pipe_put(&tracer->pipe, &record);
	remove_tracee(tracer, tracee);
}

/* Finds a tracee, or adds it if the kernel has attached it automatically. A fork is reported twice,
 * in either order: by a stop of the parent, and by a stop of the child (`parent` is NULL). */
static struct kp_tracee *note_child(struct kp_tracer *tracer, pid_t tid,
				    const struct kp_tracee *parent)
{
	struct kp_tracee *child = kp_tracees_find(tracer, tid);
	struct kp_proc_status status;
	if (child || !kp_proc_read_status(tid, &status) || status.tracer != getpid() ||
	    !(child = add_tracee(tracer, status.tgid, tid)))
		return child;
	pid_t parent_pid = status.tgid == tid ? status.parent : status.tgid;
	struct kp_record record = kp_tracee_record(child, KP_RECORD_FORK);
	record.fork.parent_pid = (uint32_t)(parent ? parent->pid : parent_pid);
	record.fork.parent_tid = (uint32_t)(parent ? parent->tid : parent_pid);
	kp_record_pipe_put(&tracer->pipe, &record);
	return child;
}

int kp_tracees_seize(struct kp_tracer *tracer, pid_t tid)
{
	struct kp_proc_stat stat;
	pid_t pid = kp_proc_tgid(tid);
	if (note_child(tracer, tid, NULL))
		return 0;
	/* kprof may be in the target's cgroup, but waits for the tracer, so cannot be traced. */
	if (!pid || pid == getpid() || pid == getppid())
		return ESRCH;
	int errnum = kp_ptrace(PTRACE_SEIZE, tid, SEIZE_OPTIONS);
	if (errnum)
		return kp_proc_read_thread(pid, tid, &stat) && !stat.ended ? errnum : ESRCH;
	return add_tracee(tracer, pid, tid) ? 0 : ENOMEM;
}

static void update_stat(void *tracee, void *tracer)
{
	kp_tracee_update_stat(tracee, tracer);
}

void kp_tracees_set_sampling(struct kp_tracer *tracer, bool on)
{
	kp_idmap_each(tracer->threads, update_stat, tracer);
	tracer->sampling = on;
}

static void tick(void *value, void *context)
{
	struct kp_tracee *tracee = value;
	struct kp_tracer *tracer = context;
	uint64_t stride = tracer->thread_count / SLEEPERS_PER_TICK + 1;
	if (tracer->tick < tracee->active_at + long_sleep ||
	    tracee->restart.stage != KP_RESTART_NONE ||
	    (tracer->ticks + (uint64_t)tracee->tid) % stride == 0)
		kp_tracee_tick(tracee, tracer);
}

void kp_tracees_tick(struct kp_tracer *tracer)
{
	tracer->ticks++;
	kp_idmap_each(tracer->threads, tick, tracer);
}

static pid_t event_message(pid_t tid)
{
	unsigned long message = 0;
	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return (pid_t)message;
}

/* The kernel ignores set-uid and set-gid bits if the tracer is unprivileged. */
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

/* After exec, the calling thread is the only thread, and its tid has changed to the pid. */
static struct kp_tracee *handle_exec(struct kp_tracer *tracer, pid_t pid)
{
	pid_t former_tid = event_message(pid);
	struct kp_tracee *former = former_tid == pid ? NULL : kp_tracees_find(tracer, former_tid);
	struct kp_tracee *tracee = kp_tracees_find(tracer, pid);
	if (former)
		handle_exit(tracer, former);
	if (tracee && former)
		remove_tracee(tracer, tracee);
	if ((!tracee || former) && !(tracee = add_tracee(tracer, pid, pid)))
		return NULL;

	/* A pending sample would charge the old program's time to an address in the new one. */
	tracee->sample_pending = false;
	tracee->maps->list.count = 0;
	kp_proc_read_comm(pid, pid, tracee->comm);
	struct kp_record record = kp_tracee_record(tracee, KP_RECORD_COMM);
	record.comm.text = tracee->comm;
	record.comm.exec = true;
	kp_record_pipe_put(&tracer->pipe, &record);
	if (is_demoted(pid))
		memcpy(tracer->demoted, tracee->comm, sizeof tracer->demoted);
	return tracee;
}

/* `status` is si_status: a signal number, with any PTRACE_EVENT_* above its low 8 bits. */
static void handle_stop(struct kp_tracer *tracer, pid_t tid, int status)
{
	int event = status >> 8;
	int signal = event || status == SYSCALL_STOP ? 0 : status;
	struct kp_tracee *tracee = event == PTRACE_EVENT_EXEC ? handle_exec(tracer, tid)
							      : note_child(tracer, tid, NULL);
	struct kp_regs regs;
	int errnum = tracee ? kp_regs_read(&regs, tid) : ENOMEM;
	if (errnum) {
		if (errnum != ESRCH && kp_ptrace(PTRACE_DETACH, tid, signal) == 0 && tracee)
			remove_tracee(tracer, tracee);
		return;
	}

	bool sampled = tracee->sample_pending;
	uint64_t entered_by = kp_tracee_on_stop(tracee, &regs, tracer);
	if (status == SYSCALL_STOP)
		kp_restart_at_syscall_stop(&tracee->restart, &regs, entered_by);
	else if (signal || event == PTRACE_EVENT_STOP)
		kp_restart_at_stop(&tracee->restart, &regs, signal, entered_by);
	else if (event != PTRACE_EVENT_EXEC)
		note_child(tracer, event_message(tid), tracee);

	bool to_syscall = kp_restart_needs_syscall_stop(&tracee->restart);
	if (event == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP)
		kp_ptrace(PTRACE_LISTEN, tid, 0); /* a group-stop must last until SIGCONT */
	else
		kp_ptrace(to_syscall ? PTRACE_SYSCALL : PTRACE_CONT, tid, signal);
	if (sampled && kp_now() >= tracee->maps->next_refresh)
		kp_reported_maps_refresh(tracee->maps, tracee->pid, tid, &tracer->pipe);
}

bool kp_tracees_handle_stop(struct kp_tracer *tracer)
{
	/* Consuming a stop clears its signal, which would be lost if the tracer were killed. */
	siginfo_t info = { 0 };
	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid)
		return false;
	if (info.si_code == CLD_TRAPPED) {
		/* But if exec changed the tid, ptrace requests fail until the stop is consumed. */
		if (info.si_status >> 8 == PTRACE_EVENT_EXEC)
			waitid(P_PID, (id_t)info.si_pid, &(siginfo_t){ 0 },
			       WSTOPPED | WNOHANG | __WALL);
		handle_stop(tracer, info.si_pid, info.si_status);
		return true;
	}
	struct kp_tracee *tracee = kp_tracees_find(tracer, info.si_pid);
	if (tracee)
		handle_exit(tracer, tracee);
	waitpid(info.si_pid, NULL, WNOHANG | __WALL);
	return true;
}

static void check_can_detach(void *value, void *context)
{
	const struct kp_tracee *tracee = value;
	*(bool *)context &= !tracee->interrupted && !kp_restart_is_short_io(&tracee->restart);
}

bool kp_tracees_can_detach(struct kp_tracer *tracer)
{
	bool can_detach = true;
	kp_idmap_each(tracer->threads, check_can_detach, &can_detach);
	return can_detach;
}
