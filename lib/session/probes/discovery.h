/* discovery.h - find the processes, and the files in them, that no hold announces.
 *
 * They are found from the records, or by searching /proc. What has been running without its probes
 * is counted as picked up late.
 */
#ifndef KP_SESSION_PROBES_DISCOVERY_H
#define KP_SESSION_PROBES_DISCOVERY_H

#include "session/common/process_scan.h"
#include "session/probes/processes.h"

/* Starts zeroed but for its first field. */
struct kp_discovery {
	struct kp_probed_processes *members;
	/* Processes that the records have brought to notice. */
	KP_VEC(struct kp_pending_process {
		pid_t pid;
		bool certain; /* it was the target's, even if it has gone by now */
		bool by_descent;
	}) suspects;
	kp_pids stale; /* members that cannot be held, and have mapped files */
	struct kp_process_scan scan;
};

/* Takes in the processes of the target that there are now. */
int kp_discovery_start(struct kp_discovery *lookout, struct kp_error *err);
void kp_discovery_deinit(struct kp_discovery *lookout);

/* Takes a record of a task, other than a sample, and leaves the work for
 * kp_discovery_attach_pending(). */
int kp_discovery_on_record(struct kp_discovery *lookout, const struct kp_record *record,
			   struct kp_error *err);
int kp_discovery_attach_pending(struct kp_discovery *lookout, struct kp_error *err);

static inline bool kp_discovery_is_behind(const struct kp_discovery *lookout)
{
	return lookout->suspects.count || lookout->stale.count;
}

/* Looks the members over, and searches for new ones. Limits its own cost. */
int kp_discovery_rescan(struct kp_discovery *lookout, struct kp_error *err);

/* At the end, counts as late the processes that were never picked up. */
void kp_discovery_finish(const struct kp_discovery *lookout);

#endif
