/* perf_access.h - find what the kernel lets this user sample, and explain a refusal.
 *
 * Every answer comes from opening an event, because sysctls, capabilities, seccomp filters and
 * security modules all affect it. The settings are read only to explain a refusal. Remedies are
 * listed in order of the privilege that they give kprof, the least first.
 */
#ifndef KP_CAPTURE_SYS_PERF_ACCESS_H
#define KP_CAPTURE_SYS_PERF_ACCESS_H

#include <stdbool.h>

#include "base/error.h"

struct kp_access {
	bool kernel_mode; /* kernel time gives samples; with ptrace, at user addresses */
	bool every_task;  /* CPU-wide events; without them, only the user's own processes */
	bool cycles;      /* a hardware counter can sample kernel mode */

	/* Features that this kernel supports. */
	bool ksymbols;   /* Linux 5.1 */
	bool cgroup_ids; /* Linux 5.7 */
	bool build_ids;  /* Linux 5.12 */
	bool lost_count; /* Linux 6.0 */
};

/* The facts that explain why perf_event_open() refused even a dummy event. */
struct kp_perf_refusal {
	int errnum;
	bool filtered;  /* a seccomp filter answered the call */
	bool seccomp;   /* a seccomp filter is in force */
	bool sys_admin; /* the process has CAP_SYS_ADMIN */
	long paranoid;
};

/* Fails, with the cause and the remedy, if nothing at all can be sampled. */
int kp_access_detect(struct kp_access *access, struct kp_error *err);

/* Describes the cause of a refusal and its remedy. Returns -1. */
int kp_access_explain(const struct kp_perf_refusal *refusal, struct kp_error *err);

/* Sets err's hint to the way to get kernel mode; with `every_task`, CPU-wide events too. */
void kp_access_suggest(bool every_task, struct kp_error *err);

/* Fails, with the cause and the remedy, unless `access` allows kernel mode or, if `every_task` is
 * set, CPU-wide events. If kp_access_detect() failed, pass a zeroed `access`. */
int kp_access_require(const struct kp_access *access, bool every_task, struct kp_error *err);

/* True if kprof has a capability, and not merely within a user namespace. */
bool kp_access_is_capable(int capability);

/* Calls attempt() in a child process, because a seccomp filter may kill the caller. Returns its
 * result, which is 0 or an errno value; or EPERM if the child was killed. */
int kp_access_try_in_child(int (*attempt)(void));

#endif
