/* maps_poll.h - notice what code a traced process has mapped, which no event tells a tracer.
 *
 * Its maps file is read often enough to cost a small share of a CPU. In between, the mapping under
 * each sample is checked, so that a library is not taken for the one that had its address before.
 */
#ifndef KP_CAPTURE_PTRACE_MAPS_POLL_H
#define KP_CAPTURE_PTRACE_MAPS_POLL_H

#include <sys/types.h>

#include "capture/ptrace/record_pipe.h"

struct kp_reported_mapping {
	uint64_t start, end, offset, inode;
	uint64_t path; /* a hash; 0 if it is no file */
};

/* What has been posted about one process. Zeroed, it is nothing. */
struct kp_reported_maps {
	KP_VEC(struct kp_reported_mapping) list;
	uint64_t due; /* when to read them again */
};

/* Posts the mappings that are new. The list is left empty if they cannot be read. */
void kp_reported_maps_refresh(struct kp_reported_maps *posted, pid_t pid, pid_t tid,
			      struct kp_record_pipe *outbox);

/* True if what has been posted about an address still holds. */
bool kp_reported_maps_are_current(const struct kp_reported_maps *posted, pid_t tid,
				  uint64_t address);

#endif
