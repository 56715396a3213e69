/* ptrace_access.h - find by trying whether kprof may trace processes, and explain a refusal. */
#ifndef KP_CAPTURE_SYS_PTRACE_ACCESS_H
#define KP_CAPTURE_SYS_PTRACE_ACCESS_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Yama's kernel.yama.ptrace_scope. */
enum kp_ptrace_scope {
	KP_SCOPE_OWN_PROCESSES,
	KP_SCOPE_DESCENDANTS,
	KP_SCOPE_ADMINISTRATOR,
	KP_SCOPE_NOBODY,
};

/* The facts that explain why ptrace refused a process. */
struct kp_ptrace_refusal {
	pid_t pid; /* 0 for a child of kprof; -1 for any running process */
	int errnum;
	bool filtered;   /* a seccomp filter answered */
	pid_t tracer;    /* its existing tracer, or 0 */
	bool foreign;    /* it belongs to another user, or is not dumpable */
	bool sys_ptrace; /* kprof has CAP_SYS_PTRACE */
	enum kp_ptrace_scope scope;
};

/* Fails, with the cause and the remedy, unless a command that kprof starts can be traced. */
int kp_ptrace_check(struct kp_error *err);

/* Fails if Yama forbids attaching to this user's running processes. */
int kp_ptrace_check_scope(struct kp_error *err);

/* Describe a refusal and its remedy, keeping its errnum in err->errnum. The first gathers the facts
 * for a thread that could not be attached to. The second returns -1. */
void kp_ptrace_diagnose(pid_t tid, int errnum, struct kp_error *err);
int kp_ptrace_explain(const struct kp_ptrace_refusal *refusal, struct kp_error *err);

/* For an error that denies perf events: if ptrace works, offers it as the first remedy. */
void kp_ptrace_suggest(struct kp_error *err);

#endif
