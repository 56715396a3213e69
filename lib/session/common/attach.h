/* attach.h - attach a sampler to the processes of the target that are already running.
 *
 * With CPU-wide events, that only means reading their mappings. With per-task events, the sampler
 * must attach to each thread, and /proc must be scanned repeatedly for new processes of the target.
 */
#ifndef KP_SESSION_COMMON_ATTACH_H
#define KP_SESSION_COMMON_ATTACH_H

#include "capture/sampler/sampler.h"
#include "session/common/cpu_time.h"
#include "session/common/process_scan.h"
#include "space/machine.h"

/* Set the first five members, and zero the rest. */
struct kp_attacher {
	const struct kp_target *target;
	const struct kp_access *access;
	bool may_attach_to_all; /* other users' processes too */
	struct kp_sampler *sampler;
	struct kp_machine *machine;

	struct kp_cpu_meter meter; /* of the target's processes, attached to or not */
	bool unmetered; /* the command or a pid exited before its CPU time could be read */
	struct kp_process_scan scan;
	pid_t refused; /* a process of the target for which permission was denied, or 0 */
	uint32_t children_left_out; /* running children of the pids, without --children */
	bool out_of_descriptors;
};

void kp_attacher_deinit(struct kp_attacher *attacher);

/* Fails if the command or one of the pids cannot be sampled. */
int kp_attach_running(struct kp_attacher *attacher, struct kp_error *err);

/* With per-task events, scans /proc for new processes of the target, within a CPU budget. */
int kp_attach_new(struct kp_attacher *attacher, struct kp_error *err);

/* Updates the meter, and starts it the first time. Call it when sampling starts and stops. */
int kp_attacher_read_cpu_time(struct kp_attacher *attacher, struct kp_error *err);

static inline bool kp_is_denial(const struct kp_error *err)
{
	return err->errnum == EACCES || err->errnum == EPERM;
}

/* If *err is a denial, rewrites it as "cannot VERB process PID", with the cause and the remedy. */
void kp_explain_denial(const char *verb, pid_t pid, struct kp_error *err);

#endif
