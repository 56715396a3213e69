/* tracer.h - the tracer process (kp-tracer), and the requests that it serves on a socket.
 *
 * A tracee waits for its tracer at every signal, fork and exec. So the tracer is a separate
 * process: resolving samples does not delay it, Ctrl-Z does not stop it, and it can outlive kprof
 * to finish the system calls that it has restarted.
 */
#ifndef KP_CAPTURE_PTRACE_TRACER_H
#define KP_CAPTURE_PTRACE_TRACER_H

#include "capture/sampler/sampler.h"

struct kp_tracer_request {
	enum kp_tracer_op {
		KP_TRACER_FIND, /* is this thread traced? */
		KP_TRACER_SEIZE,
		KP_TRACER_START,
		KP_TRACER_STOP,
		KP_TRACER_QUIT, /* flush the last records and exit; closing the socket does too */
	} op;
	pid_t tid;
};

struct kp_tracer_reply {
	int errnum;
	struct kp_totals totals; /* so far */
};

/* Call this in a new child process. `pipe` is the write end of the record pipe. */
_Noreturn void kp_tracer_run(const struct kp_plan *plan, int socket, int pipe);

#endif
