/* regs.h - the registers of a thread that is stopped under ptrace.
 *
 * All that differs between x86-64 and arm64 is behind this.
 */
#ifndef KP_CAPTURE_PTRACE_REGS_H
#define KP_CAPTURE_PTRACE_REGS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#include "capture/sys/perf_regs.h"

enum {
	KP_CALL_ARGUMENTS = 6,
	KP_SAMPLED_REGISTERS = __builtin_popcountll(KP_USER_REGISTERS),
};

/* A copy of the registers. */
struct kp_regs {
	pid_t tid;
	struct user_regs_struct registers;
};

struct kp_syscall {
	long number;
	uint64_t arguments[KP_CALL_ARGUMENTS];
};

/* ptrace(), for the requests whose last argument is a number. Returns 0 or an errno value. */
int kp_ptrace(int request, pid_t tid, long number);

/* Returns 0 or an errno value: ESRCH if the thread was killed, ENOEXEC if its code is 32-bit. */
int kp_regs_read(struct kp_regs *stopped, pid_t tid);

uint64_t kp_regs_address(const struct kp_regs *stopped);
uint64_t kp_regs_stack(const struct kp_regs *stopped);

/* Lists the registers of KP_USER_REGISTERS, as a sample holds them. */
void kp_regs_export(const struct kp_regs *stopped, uint64_t list[KP_SAMPLED_REGISTERS]);

/* True if it is on its way out of a system call. */
bool kp_regs_is_in_call(const struct kp_regs *stopped);

/* The number and the result of that call; both mean nothing if there is none. */
long kp_regs_call_number(const struct kp_regs *stopped);
int64_t kp_regs_result(const struct kp_regs *stopped);

/* On arm64 a call's result takes the place of its first argument, and the kernel shows no copy. So
 * there each thread is stopped at the start and end of every call, to note that beforehand. */
#ifdef __aarch64__
#define KP_WATCHES_CALLS true
#else
#define KP_WATCHES_CALLS false
#endif

/* The start of a thread's latest call. Starts zeroed. */
struct kp_call_start {
	uint64_t address, stack, first_argument;
};

/* At a stop that PTRACE_SYSCALL brings: notes the start of a call, or returns false at its end. */
bool kp_regs_note_start(const struct kp_regs *stopped, struct kp_call_start *start);

/* Finds the call that has just returned. False if there is none, or it cannot be told. */
bool kp_regs_call(const struct kp_regs *stopped, const struct kp_call_start *start,
		  struct kp_syscall *call);

/* Each sets a thread's registers from those that it had at the end of a call: so that it makes a
 * call from the same place, or so that it returns from there. */
void kp_regs_call_again(struct kp_regs stopped, const struct kp_syscall *call);
void kp_regs_return(struct kp_regs stopped, int64_t result);

#endif
