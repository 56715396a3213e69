/* syscall_restart.h - finish a system call that being traced has cut short.
 *
 * A traced thread is woken as if by a signal, both for a sample and for a signal that it ignores.
 * The kernel restarts most calls after that. But epoll_wait() and some others fail with EINTR, and
 * a long write() returns early. So the thread is stepped back to make the call again, or a call for
 * the rest, and is stopped at the end of that to be given the result that it would have had.
 * A signal with a handler ends all this, since it would have cut the call short anyway.
 */
#ifndef KP_CAPTURE_PTRACE_SYSCALL_RESTART_H
#define KP_CAPTURE_PTRACE_SYSCALL_RESTART_H

#include "capture/ptrace/regs.h"

enum kp_restart_stage {
	KP_RESTART_NONE,
	KP_RESTART_PREPARED,
	KP_RESTART_UNDER_WAY,
};

/* One for each thread. Starts zeroed. */
struct kp_restart {
	enum kp_restart_stage stage;
	struct kp_regs origin; /* at the end of the thread's own call */
	struct kp_syscall call;
	uint64_t done;     /* the bytes moved so far; 0 for a call that is only repeated */
	uint64_t deadline; /* when it would have timed out, and must be interrupted; or 0 */
	int64_t timed_out; /* and its result then */
	bool unprovoked;   /* it has failed again, and no stop has shown why */
	struct kp_call_start start;
};

/* At a stop on the way to user mode. `signal` is the one to be delivered, or 0. `since` is the
 * latest that the thread can have made the call that it is in. */
void kp_restart_at_stop(struct kp_restart *redo, const struct kp_regs *stopped, int signal,
			uint64_t since);

/* At the stops that PTRACE_SYSCALL brings. */
void kp_restart_at_call(struct kp_restart *redo, const struct kp_regs *stopped, uint64_t since);

/* True if the thread is to be resumed with PTRACE_SYSCALL. */
static inline bool kp_restart_wants_calls(const struct kp_restart *redo)
{
	return KP_WATCHES_CALLS || redo->stage != KP_RESTART_NONE;
}

/* True while the thread would get a wrong result if the tracer were to leave. */
static inline bool kp_restart_is_short_io(const struct kp_restart *redo)
{
	return redo->stage != KP_RESTART_NONE && redo->done;
}

#endif
