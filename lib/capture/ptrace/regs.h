/* regs.h - the registers of a tracee in a ptrace-stop. Hides how x86-64 and arm64 differ. */
#ifndef KP_CAPTURE_PTRACE_REGS_H
#define KP_CAPTURE_PTRACE_REGS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#include "capture/sys/perf_regs.h"

enum {
	KP_SYSCALL_ARGS = 6,
	KP_SAMPLED_REGISTERS = __builtin_popcountll(KP_USER_REGISTERS),
};

struct kp_regs {
	pid_t tid;
	struct user_regs_struct user;
};

struct kp_syscall {
	long number;
	uint64_t args[KP_SYSCALL_ARGS];
};

/* ptrace(), for the requests whose last argument is a number. Returns 0 or an errno value. */
int kp_ptrace(int request, pid_t tid, long number);

/* Returns 0 or an errno value: ESRCH if the tracee was killed, ENOEXEC if it runs 32-bit code. */
int kp_regs_read(struct kp_regs *regs, pid_t tid);

/* Copies out the registers of KP_USER_REGISTERS, in the order of a perf sample. */
void kp_regs_export(const struct kp_regs *regs, uint64_t out[KP_SAMPLED_REGISTERS]);

/* True if the tracee stopped on its way out of a system call. */
bool kp_regs_in_syscall(const struct kp_regs *regs);

/* KP_REGS_SYSCALL() and KP_REGS_RESULT() are meaningless outside a system call. */
#ifdef __aarch64__
#define KP_REGS_PC(r) ((r)->user.pc)
#define KP_REGS_SP(r) ((r)->user.sp)
#define KP_REGS_SYSCALL(r) ((long)(r)->user.regs[8])
#define KP_REGS_RESULT(r) ((int64_t)(r)->user.regs[0])
/* The result of a system call overwrites its first argument, and ptrace shows no copy. So every
 * tracee runs under PTRACE_SYSCALL, and the argument is saved at syscall-enter-stop. */
#define KP_TRACE_ALL_SYSCALLS true
#else
#define KP_REGS_PC(r) ((r)->user.rip)
#define KP_REGS_SP(r) ((r)->user.rsp)
#define KP_REGS_SYSCALL(r) ((long)(r)->user.orig_rax)
#define KP_REGS_RESULT(r) ((int64_t)(r)->user.rax)
#define KP_TRACE_ALL_SYSCALLS false
#endif

/* Registers saved at the latest syscall-enter-stop, on arm64 only. Starts zeroed. */
struct kp_syscall_entry {
	uint64_t pc, sp, arg0;
};

/* Call this at a syscall-stop. Returns false, and saves nothing, at a syscall-exit-stop. */
bool kp_regs_save_entry(const struct kp_regs *regs, struct kp_syscall_entry *entry);

/* Gets the system call that has just returned. False if there is none, or it is unknown. */
bool kp_regs_get_syscall(const struct kp_regs *regs, const struct kp_syscall_entry *entry,
			 struct kp_syscall *call);

/* `regs` was read at the exit of a system call. Each writes a changed copy to the tracee, which
 * then either makes `call` from the same instruction, or returns `result` from there. */
void kp_regs_set_syscall(struct kp_regs regs, const struct kp_syscall *call);
void kp_regs_set_result(struct kp_regs regs, int64_t result);

#endif
