/* process_scan.h - visit every process in /proc, once or repeatedly within a CPU budget. */
#ifndef KP_SESSION_COMMON_PROCESS_SCAN_H
#define KP_SESSION_COMMON_PROCESS_SCAN_H

#include "capture/sys/procfs.h"

typedef int kp_process_visitor(void *context, pid_t pid, struct kp_error *err);

/* Set the options, and zero the rest. */
struct kp_process_scan {
	uint64_t min_interval; /* between passes */
	bool newest_first;

	uint64_t passes;    /* that have begun */
	uint64_t next_pass; /* the earliest time for another; the caller may bring it forward */
	kp_pids pids;       /* of the pass in progress */
	size_t visited;
	uint64_t cpu_time; /* that the pass has taken */
};

void kp_process_scan_deinit(struct kp_process_scan *scan);

/* Continues the pass in progress, or begins one if it is due, until the deadline. Passes are spaced
 * to take 1% of a CPU. Returns 1 if a pass was completed, 0 if not, and -1 on failure. */
int kp_process_scan_continue(struct kp_process_scan *scan, uint64_t deadline,
			     kp_process_visitor *visit, void *context, struct kp_error *err);

/* Makes one whole pass now. */
int kp_each_process(kp_process_visitor *visit, void *context, struct kp_error *err);

#endif
