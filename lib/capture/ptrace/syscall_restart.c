#include "capture/ptrace/syscall_restart.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/ptrace/short_io.h"
#include "capture/sys/procfs.h"

/* The results by which a call asks the kernel to restart it. Only a tracer ever sees them. */
enum {
	FIRST_RESTART = 512,
	LAST_RESTART = 516,
};

/* The calls that fail with EINTR, and would start their timeout afresh. */
static const struct {
	long number;
	size_t argument;
	bool in_milliseconds; /* otherwise it points to a struct timespec */
	int64_t timed_out;
} waits[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, 3, true, 0 },
#endif
	{ SYS_epoll_pwait, 3, true, 0 },       { SYS_epoll_pwait2, 3, false, 0 },
	{ SYS_io_getevents, 4, false, 0 },     { SYS_rt_sigtimedwait, 2, false, -EAGAIN },
	{ SYS_semtimedop, 3, false, -EAGAIN },
};

static void find_deadline(struct kp_restart *redo, uint64_t since)
{
	for (size_t i = 0; i < KP_COUNT(waits); i++) {
		if (waits[i].number != redo->call.number)
			continue;
		uint64_t argument = redo->call.arguments[waits[i].argument];
		struct timespec timeout = { .tv_sec = -1 };
		if (!waits[i].in_milliseconds)
			kp_proc_copy(redo->origin.tid, argument, &timeout, sizeof timeout);
		else if ((int)argument >= 0)
			timeout = kp_timespec((uint32_t)argument * KP_MILLISECOND);
		if (timeout.tv_sec >= 0 && timeout.tv_sec < INT32_MAX)
			redo->deadline = since + kp_nanoseconds(timeout);
		redo->timed_out = waits[i].timed_out;
	}
}

static void end(struct kp_restart *redo, int64_t result)
{
	kp_regs_return(redo->origin, result);
	redo->stage = KP_RESTART_NONE;
}

static void prepare(struct kp_restart *redo, const struct kp_syscall *call)
{
	kp_regs_call_again(redo->origin, call);
	redo->stage = KP_RESTART_PREPARED;
}

static void repeat(struct kp_restart *redo)
{
	if (redo->deadline && kp_now() >= redo->deadline)
		end(redo, redo->timed_out);
	else
		prepare(redo, &redo->call);
}

/* EINTR means that nothing was done, but for close(), whose descriptor is gone. */
static bool may_be_cut_short(const struct kp_regs *stopped)
{
	long number = kp_regs_call_number(stopped);
	int64_t result = kp_regs_result(stopped);
	return result == -EINTR ? number != SYS_close : result > 0 && kp_short_io_is_known(number);
}

static void begin(struct kp_restart *redo, const struct kp_regs *stopped, uint64_t since)
{
	int64_t result = kp_regs_result(stopped);
	*redo = (struct kp_restart){ .origin = *stopped,
				     .done = result > 0 ? (uint64_t)result : 0,
				     .start = redo->start };
	struct kp_syscall rest;
	if (!kp_regs_call(stopped, &redo->start, &redo->call))
		return;
	if (!redo->done) {
		find_deadline(redo, since);
		repeat(redo);
	} else if (kp_short_io_rest(stopped, &redo->call, redo->done, &rest)) {
		prepare(redo, &rest);
	}
}

void kp_restart_at_stop(struct kp_restart *redo, const struct kp_regs *stopped, int signal,
			uint64_t since)
{
	bool prepared = redo->stage == KP_RESTART_PREPARED;
	bool cut_short = !prepared && may_be_cut_short(stopped);
	redo->unprovoked = false;
	if (signal && (!(prepared || cut_short) || kp_proc_catches(stopped->tid, signal))) {
		if (prepared)
			end(redo, redo->done ? (int64_t)redo->done : -EINTR);
	} else if (cut_short) {
		begin(redo, stopped, since);
	}
}

void kp_restart_at_call(struct kp_restart *redo, const struct kp_regs *stopped, uint64_t since)
{
	if (redo->stage == KP_RESTART_NONE) {
		/* This stop stands in for the one that an interrupt asked for. */
		if (!kp_regs_note_start(stopped, &redo->start) && may_be_cut_short(stopped))
			begin(redo, stopped, since);
		return;
	}
	if (redo->stage == KP_RESTART_PREPARED) {
		redo->stage = KP_RESTART_UNDER_WAY;
		return;
	}

	/* What woke it shows only at the next stop. If none comes, the failure is the call's own.
	 */
	int64_t result = kp_regs_result(stopped);
	bool restarts = result <= -FIRST_RESTART && result >= -LAST_RESTART;
	bool woken = (result == -EINTR || (restarts && redo->done)) && !redo->unprovoked;
	redo->unprovoked = woken;
	if (!redo->done) {
		if (woken)
			repeat(redo);
		else
			end(redo, result);
		return;
	}

	redo->done += result > 0 ? (uint64_t)result : 0;
	struct kp_syscall rest;
	if ((woken || result > 0) && kp_short_io_rest(stopped, &redo->call, redo->done, &rest))
		prepare(redo, &rest);
	else
		end(redo, (int64_t)redo->done);
}
