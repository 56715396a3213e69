/* tracer.h - the process that traces the target, and breaks in on it at each tick.
 *
 * A traced thread waits for its tracer at every signal, fork and exec. So the tracer is a process
 * apart, which is never busy with a sample, is not stopped by Ctrl-Z, and outlives kprof for long
 * enough to leave the target in order. It takes orders on a socket, and answers each.
 */
#ifndef KP_CAPTURE_PTRACE_TRACER_H
#define KP_CAPTURE_PTRACE_TRACER_H

#include "capture/sampler/plan.h"
#include "capture/sys/procfs.h"

struct kp_tracer_request {
	enum {
		KP_TRACER_FIND, /* is this thread traced? */
		KP_TRACER_ATTACH,
		KP_TRACER_START,
		KP_TRACER_STOP,
		KP_TRACER_LEAVE, /* post the last records, and end; as when the socket closes */
	} kind;
	pid_t tid;
};

struct kp_tracer_reply {
	int errnum;
	uint64_t cpu_time, lost;    /* so far */
	char demoted[KP_NAME_SIZE]; /* a program that tracing has kept from its privileges, or "" */
};

/* Runs in a new child, and takes over both descriptors. */
_Noreturn void kp_tracer_run(const struct kp_plan *plan, int orders, int records);

#endif
