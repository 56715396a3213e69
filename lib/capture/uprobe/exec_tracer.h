/* exec_tracer.h - hold a process at each moment when it may need new probes.
 *
 * The warden is a child of kprof that traces the target's threads, and all that they start. It
 * passes their signals on by itself, and stops them for kprof only at the moments below. It is a
 * process of its own because the death of a tracer is the one way to let go of threads without
 * interrupting them; and it dies with kprof, so that nothing is ever left stopped.
 */
#ifndef KP_CAPTURE_UPROBE_EXEC_TRACER_H
#define KP_CAPTURE_UPROBE_EXEC_TRACER_H

#include <sys/types.h>

#include "base/containers/vec.h"
#include "base/error.h"

enum kp_stop_kind {
	/* The thread is held until it is given a verdict. */
	KP_STOP_FORK, /* a process has yet to run; or it was stopped, and has been continued */
	KP_STOP_EXEC,
	KP_STOP_LOADER,  /* the kernel sent it KP_LOADER_SIGNAL, most likely for a probe */
	KP_STOP_EXITING, /* the first thread of a process is about to end */

	KP_STOP_EXITED, /* a process is gone */
	KP_STOP_REPLY,  /* the warden's own */
};

struct kp_stop_event {
	enum kp_stop_kind kind;
	pid_t tid;
	uint64_t time;
	uint64_t detail; /* EXEC: the tid that it had before; BELL: the address it is at */
};

enum kp_resume_action {
	KP_RESUME_CONTINUE,
	KP_RESUME_WITH_SIGNAL, /* resume it with the signal, which was not for kprof after all */
	KP_RESUME_DETACH,
};

struct kp_exec_tracer {
	pid_t pid;   /* 0 if there is none */
	int channel; /* readable when there are notices */
	KP_VEC(struct kp_stop_event) notices;
	size_t notices_taken;
};

int kp_exec_tracer_start(struct kp_exec_tracer *warden, struct kp_error *err);
void kp_exec_tracer_stop(struct kp_exec_tracer *warden); /* accepts a zeroed warden */

/* Begins to trace a thread, which does not notice. Returns 0, EALREADY if the warden has it, or
 * another errno value. A command that is still to be released is not held if it fails to start. */
int kp_exec_tracer_seize(struct kp_exec_tracer *warden, pid_t tid, bool is_held_command);

/* 0 if there is no warden. */
uint64_t kp_exec_tracer_cpu_time(const struct kp_exec_tracer *warden);

/* Asks for KP_STOP_EXITING from every thread. */
void kp_exec_tracer_watch_all_exits(struct kp_exec_tracer *warden);

/* False if there is none for now. If the warden has died, its pid is then 0. */
bool kp_exec_tracer_next(struct kp_exec_tracer *warden, struct kp_stop_event *notice);

void kp_exec_tracer_resume(struct kp_exec_tracer *warden, pid_t tid, enum kp_resume_action verdict);

#endif
