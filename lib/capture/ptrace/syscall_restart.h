/* syscall_restart.h - complete a system call that tracing has interrupted.
 *
 * PTRACE_INTERRUPT wakes a tracee as a signal does, and so does a signal that the tracee ignores.
 * The kernel then restarts most calls, but epoll_wait() and some others fail with EINTR, and a long
 * write() returns a short count. So the tracer rewinds the tracee to repeat the call, or to
 * transfer the remainder. At the syscall-exit-stop it sets the result that an untraced thread would
 * have got. A signal with a handler cancels this, because it interrupts an untraced call too.
 */
#ifndef KP_CAPTURE_PTRACE_SYSCALL_RESTART_H
#define KP_CAPTURE_PTRACE_SYSCALL_RESTART_H

#include "capture/ptrace/regs.h"

enum kp_restart_stage {
	KP_RESTART_NONE,
	KP_RESTART_PREPARED,   /* the tracee is rewound; its syscall-enter-stop comes next */
	KP_RESTART_IN_SYSCALL, /* its syscall-exit-stop comes next */
};

/* One for each tracee. Starts zeroed. */
struct kp_restart {
	enum kp_restart_stage stage;
	struct kp_regs saved; /* at the exit of the original call */
	struct kp_syscall call;
	uint64_t done;          /* bytes transferred so far; 0 for a call that is only repeated */
	uint64_t deadline;      /* when the original call would have timed out, or 0 */
	int64_t timeout_result; /* what the call returns at the deadline */
	bool unexplained; /* the repeated call was interrupted too, and no stop has shown why */
	struct kp_syscall_entry entry;
};

/* Call this at a signal-delivery-stop, or with `signal` 0 at a PTRACE_EVENT_STOP. `entered_by` is
 * the latest time at which the tracee can have entered its system call. */
void kp_restart_at_stop(struct kp_restart *restart, const struct kp_regs *regs, int signal,
			uint64_t entered_by);
void kp_restart_at_syscall_stop(struct kp_restart *restart, const struct kp_regs *regs,
				uint64_t entered_by);

/* True if the tracee must be restarted with PTRACE_SYSCALL, not PTRACE_CONT. */
static inline bool kp_restart_needs_syscall_stop(const struct kp_restart *restart)
{
	return KP_TRACE_ALL_SYSCALLS || restart->stage != KP_RESTART_NONE;
}

/* True while the tracee would get a wrong byte count if the tracer exited. */
static inline bool kp_restart_is_short_io(const struct kp_restart *restart)
{
	return restart->stage != KP_RESTART_NONE && restart->done;
}

#endif
