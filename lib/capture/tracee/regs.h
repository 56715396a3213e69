/* regs.h - the registers of a tracee in a ptrace-stop. Hides how x86-64 and arm64 differ.
 *
 * The registers must have been read at a PTRACE_EVENT_STOP or a signal-delivery-stop, except for
 * KP_REGS_RESULT() at a syscall-exit-stop. On x86-64 they may come from any stop.
 */
#ifndef KP_CAPTURE_TRACEE_REGS_H
#define KP_CAPTURE_TRACEE_REGS_H

#include <sys/user.h>

#include "capture/sys/perf_regs.h"
#include "capture/sys/procfs.h"

enum {
	KP_SAMPLED_REGISTERS = __builtin_popcountll(KP_USER_REGISTERS)
};

/* The kernel's internal errors, which ask for a call to be restarted. Only a tracer sees them. */
enum {
	KP_ERESTARTSYS = 512,
	KP_ERESTART_RESTARTBLOCK = 516, /* by way of restart_syscall() */
};

struct kp_regs {
	pid_t tid;
	struct user_regs_struct user;
};

/* KP_REGS_SYSCALL() and KP_REGS_RESULT() are meaningless outside a system call. */
#ifdef __aarch64__
#define KP_REGS_PC(r) ((r)->user.pc)
#define KP_REGS_SP(r) ((r)->user.sp)
#define KP_REGS_FP(r) ((r)->user.regs[29])
#define KP_REGS_SYSCALL(r) ((long)(r)->user.regs[8])
#define KP_REGS_RESULT(r) ((int64_t)(r)->user.regs[0])
/* The result of a call replaces its first argument, and the kernel shows no copy. */
#define KP_REGS_KEEP_ARGUMENTS false
#else
#define KP_REGS_PC(r) ((r)->user.rip)
#define KP_REGS_SP(r) ((r)->user.rsp)
#define KP_REGS_FP(r) ((r)->user.rbp)
#define KP_REGS_SYSCALL(r) ((long)(r)->user.orig_rax)
#define KP_REGS_RESULT(r) ((int64_t)(r)->user.rax)
#define KP_REGS_KEEP_ARGUMENTS true
#endif

/* Returns 0 or an errno value: ESRCH if the tracee was killed, ENOEXEC if it runs 32-bit code. */
int kp_regs_read(struct kp_regs *regs, pid_t tid);
void kp_regs_write(struct kp_regs regs);

/* Copies out the registers of KP_USER_REGISTERS, in the order of a perf sample. */
void kp_regs_export(const struct kp_regs *regs, uint64_t out[KP_SAMPLED_REGISTERS]);

/* True if the tracee stopped on its way out of a system call. */
bool kp_regs_in_syscall(const struct kp_regs *regs);

/* The result of that call. arm64 does not show how a call will be restarted, so there every
 * restart appears as -KP_ERESTART_RESTARTBLOCK. */
int64_t kp_regs_syscall_result(const struct kp_regs *regs);

/* What was known of a thread before its stop. Only arm64 needs it. */
struct kp_before_stop {
	uint64_t blocked; /* its signal mask */
	struct kp_syscall
		epoll; /* the call in which its event loop sleeps; zeroed if it has none */
};

/* Gets that call; false if it is unknown. The number is -1 for a 32-bit call from 64-bit code. */
bool kp_regs_get_syscall(const struct kp_regs *regs, const struct kp_before_stop *before,
			 struct kp_syscall *call);

/* Return the registers with which the tracee makes the same call again with other arguments, or
 * leaves it with another result. */
struct kp_regs kp_regs_rewound(struct kp_regs regs, const uint64_t args[KP_SYSCALL_ARGS]);
struct kp_regs kp_regs_with_result(struct kp_regs regs, int64_t result);

#endif
