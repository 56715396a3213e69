#include "capture/ptrace/syscall_restart.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/ptrace/short_io.h"
#include "capture/sys/procfs.h"

/* The range of kernel-internal errors that request a restart. Only a tracer sees them. */
enum {
	ERESTARTSYS = 512,
	ERESTART_RESTARTBLOCK = 516,
};

/* Calls that fail with EINTR, and whose timeout would start again if they were simply repeated. */
static const struct {
	long number;
	size_t arg;
	bool in_milliseconds; /* otherwise it points to a struct timespec */
	int64_t timeout_result;
} timed_calls[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, 3, true, 0 },
#endif
	{ SYS_epoll_pwait, 3, true, 0 },       { SYS_epoll_pwait2, 3, false, 0 },
	{ SYS_io_getevents, 4, false, 0 },     { SYS_rt_sigtimedwait, 2, false, -EAGAIN },
	{ SYS_semtimedop, 3, false, -EAGAIN },
};

static void find_deadline(struct kp_restart *restart, uint64_t entered_by)
{
	for (size_t i = 0; i < KP_COUNT(timed_calls); i++) {
		if (timed_calls[i].number != restart->call.number)
			continue;
		uint64_t arg = restart->call.args[timed_calls[i].arg];
		struct timespec timeout = { .tv_sec = -1 };
		if (!timed_calls[i].in_milliseconds)
			kp_proc_copy(restart->saved.tid, arg, &timeout, sizeof timeout);
		else if ((int)arg >= 0)
			timeout = kp_timespec((uint32_t)arg * KP_MILLISECOND);
		if (timeout.tv_sec >= 0 && timeout.tv_sec < INT32_MAX)
			restart->deadline = entered_by + kp_nanoseconds(timeout);
		restart->timeout_result = timed_calls[i].timeout_result;
	}
}

static void finish(struct kp_restart *restart, int64_t result)
{
	kp_regs_set_result(restart->saved, result);
	restart->stage = KP_RESTART_NONE;
}

static void rewind_to(struct kp_restart *restart, const struct kp_syscall *call)
{
	kp_regs_set_syscall(restart->saved, call);
	restart->stage = KP_RESTART_PREPARED;
}

static void retry(struct kp_restart *restart)
{
	if (restart->deadline && kp_now() >= restart->deadline)
		finish(restart, restart->timeout_result);
	else
		rewind_to(restart, &restart->call);
}

/* EINTR means that the call did nothing, except that close() has closed its descriptor. */
static bool may_be_interrupted(const struct kp_regs *regs)
{
	long number = KP_REGS_SYSCALL(regs);
	int64_t result = KP_REGS_RESULT(regs);
	return result == -EINTR ? number != SYS_close : result > 0 && kp_short_io_is_known(number);
}

static void begin(struct kp_restart *restart, const struct kp_regs *regs, uint64_t entered_by)
{
	int64_t result = KP_REGS_RESULT(regs);
	*restart = (struct kp_restart){ .saved = *regs,
					.done = result > 0 ? (uint64_t)result : 0,
					.entry = restart->entry };
	struct kp_syscall rest;
	if (!kp_regs_get_syscall(regs, &restart->entry, &restart->call))
		return;
	if (!restart->done) {
		find_deadline(restart, entered_by);
		retry(restart);
	} else if (kp_short_io_remainder(regs, &restart->call, restart->done, &rest)) {
		rewind_to(restart, &rest);
	}
}

void kp_restart_at_stop(struct kp_restart *restart, const struct kp_regs *regs, int signal,
			uint64_t entered_by)
{
	bool prepared = restart->stage == KP_RESTART_PREPARED;
	bool interrupted = !prepared && may_be_interrupted(regs);
	restart->unexplained = false;
	if (signal && (!(prepared || interrupted) || kp_proc_catches(regs->tid, signal))) {
		if (prepared)
			finish(restart, restart->done ? (int64_t)restart->done : -EINTR);
	} else if (interrupted) {
		begin(restart, regs, entered_by);
	}
}

void kp_restart_at_syscall_stop(struct kp_restart *restart, const struct kp_regs *regs,
				uint64_t entered_by)
{
	if (restart->stage == KP_RESTART_NONE) {
		/* A syscall-stop can take the place of the stop that PTRACE_INTERRUPT requested. */
		if (!kp_regs_save_entry(regs, &restart->entry) && may_be_interrupted(regs))
			begin(restart, regs, entered_by);
		return;
	}
	if (restart->stage == KP_RESTART_PREPARED) {
		restart->stage = KP_RESTART_IN_SYSCALL;
		return;
	}

	/* The cause of an EINTR shows only at the next stop. With no stop, the error is genuine. */
	int64_t result = KP_REGS_RESULT(regs);
	bool restarts = result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
	bool woken = (result == -EINTR || (restarts && restart->done)) && !restart->unexplained;
	restart->unexplained = woken;
	if (!restart->done) {
		if (woken)
			retry(restart);
		else
			finish(restart, result);
		return;
	}

	restart->done += result > 0 ? (uint64_t)result : 0;
	struct kp_syscall rest;
	if ((woken || result > 0) &&
	    kp_short_io_remainder(regs, &restart->call, restart->done, &rest))
		rewind_to(restart, &rest);
	else
		finish(restart, (int64_t)restart->done);
}
