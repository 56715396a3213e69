/* ptrace_access.h - whether kprof may trace processes, and why not. As in access.h, it is tried. */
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

/* What is known when ptrace has refused a process. */
struct kp_ptrace_refusal {
	pid_t pid; /* 0 for a child of kprof's own; -1 for any that is running already */
	int errnum;
	bool filtered;   /* a seccomp filter answered */
	pid_t tracer;    /* that it has already, or 0 */
	bool foreign;    /* it is another user's, or keeps its memory to itself */
	bool sys_ptrace; /* kprof has CAP_SYS_PTRACE */
	enum kp_ptrace_scope scope;
};

/* Fails, with the cause and the remedy, unless a command that kprof starts can be traced. */
int kp_ptrace_check(struct kp_error *err);

/* Fails if Yama would refuse this user's processes that are running already. */
int kp_ptrace_check_scope(struct kp_error *err);

/* Describes why attaching to a thread gave errnum, and leaves that in err->errnum. */
void kp_ptrace_diagnose(pid_t tid, int errnum, struct kp_error *err);
void kp_ptrace_explain(const struct kp_ptrace_refusal *refusal, struct kp_error *err);

/* Where perf events are denied and tracing is not, puts that before err's other remedies. */
void kp_ptrace_suggest(struct kp_error *err);

#endif
