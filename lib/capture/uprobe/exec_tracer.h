/* exec_tracer.h - stop a process whenever it may need new probes: at fork, exec and library load.
 *
 * The exec tracer (kprof-warden) is a child of kprof that seizes the target's threads and follows
 * their children. It restarts most ptrace-stops by itself, and reports only those below. It is a
 * separate process because only the death of a tracer detaches tracees without interrupting them.
 * It dies with kprof, so no tracee is ever left stopped.
 */
#ifndef KP_CAPTURE_UPROBE_EXEC_TRACER_H
#define KP_CAPTURE_UPROBE_EXEC_TRACER_H

#include <sys/types.h>

#include "base/containers/vec.h"
#include "base/error.h"

enum kp_stop_kind {
	/* The tracee stays in its ptrace-stop until kp_exec_tracer_resume(). */
	KP_STOP_FORK, /* a new process, before it runs; or SIGCONT has ended a group-stop */
	KP_STOP_EXEC,
	KP_STOP_LOADER,  /* the kernel sent KP_LOADER_SIGNAL, most likely for the loader probe */
	KP_STOP_EXITING, /* a thread group leader is about to exit */

	KP_STOP_EXITED, /* a process has exited; there is nothing to resume */
	KP_STOP_REPLY,  /* internal: the reply to a seize request */
};

struct kp_stop_event {
	enum kp_stop_kind kind;
	pid_t tid;
	uint64_t time;
	uint64_t detail; /* EXEC: the former tid; LOADER: the program counter */
};

enum kp_resume_action {
	KP_RESUME_CONTINUE,
	KP_RESUME_WITH_SIGNAL, /* deliver KP_LOADER_SIGNAL, which was not kprof's after all */
	KP_RESUME_DETACH,
};

struct kp_exec_tracer {
	pid_t pid;                           /* 0 if the tracer is not running */
	int channel;                         /* readable when there are events */
	KP_VEC(struct kp_stop_event) events; /* received; pending from `next_event` on */
	size_t next_event;
};

int kp_exec_tracer_start(struct kp_exec_tracer *tracer, struct kp_error *err);
void kp_exec_tracer_stop(struct kp_exec_tracer *tracer); /* accepts a zeroed tracer */

/* Seizes a thread without stopping it. Returns 0, EALREADY if it is already our tracee, or another
 * errno value. `is_unstarted` is for the command before its exec: it must not stop if exec
 * fails. */
int kp_exec_tracer_seize(struct kp_exec_tracer *tracer, pid_t tid, bool is_unstarted);

/* 0 if the tracer is not running. */
uint64_t kp_exec_tracer_cpu_time(const struct kp_exec_tracer *tracer);

/* Requests KP_STOP_EXITING from every thread, and not only from leaders. */
void kp_exec_tracer_watch_all_exits(struct kp_exec_tracer *tracer);

/* Never blocks: false if no event is ready. If the tracer has died, tracer->pid becomes 0. */
bool kp_exec_tracer_next(struct kp_exec_tracer *tracer, struct kp_stop_event *event);

void kp_exec_tracer_resume(struct kp_exec_tracer *tracer, pid_t tid, enum kp_resume_action action);

#endif
