/* perf_access.h - how much the kernel lets this user sample, and why not more.
 *
 * Every answer comes from trying, since settings, capabilities, seccomp filters and security
 * modules all have a say. The settings are read only to explain a refusal. Remedies come in the
 * order of the privilege that they give kprof, the least first.
 */
#ifndef KP_CAPTURE_SYS_PERF_ACCESS_H
#define KP_CAPTURE_SYS_PERF_ACCESS_H

#include <stdbool.h>

#include "base/error.h"

struct kp_access {
	bool kernel_mode;
	bool every_task; /* CPU-wide events; without them, only the user's own processes */
	bool cycles;     /* a hardware counter can sample kernel mode */

	/* What this kernel is new enough for. */
	bool ksymbols;   /* Linux 5.1 */
	bool cgroup_ids; /* Linux 5.7 */
	bool build_ids;  /* Linux 5.12 */
	bool lost_count; /* Linux 6.0 */
};

/* What is known when perf_event_open has refused even the least event. */
struct kp_perf_refusal {
	int errnum;
	bool filtered;  /* the call never reached the kernel's own code */
	bool seccomp;   /* a seccomp filter is in force */
	bool sys_admin; /* the process has CAP_SYS_ADMIN */
	long paranoid;
};

/* Fails, with the cause and the remedy, if nothing at all can be sampled. */
int kp_access_detect(struct kp_access *access, struct kp_error *err);

void kp_access_explain(const struct kp_perf_refusal *refusal, struct kp_error *err);

/* Sets err's hint to the way to get kernel mode, or that and every task. */
void kp_access_suggest(bool every_task, struct kp_error *err);

/* Fails, with the cause and the remedy, without kernel mode; or, if that is asked, every task.
 * Where nothing can be sampled, `access` is zeroed. */
int kp_access_require(const struct kp_access *access, bool every_task, struct kp_error *err);

/* True if kprof has a capability, and not merely within a user namespace. */
bool kp_access_is_capable(int capability);

/* Makes an attempt in a child, since a seccomp filter may kill its caller. Returns the errno value
 * or 0 that the attempt does, and EPERM if it was killed. */
int kp_access_try_in_child(int (*attempt)(void));

#endif
