/* reported_maps.h - make mmap records for a traced process, since ptrace has no event for mmap.
 *
 * The tracer rereads /proc/PID/maps as often as a small CPU budget allows. In between it checks the
 * mapping of each sample, in case another library has been loaded at the same address.
 */
#ifndef KP_CAPTURE_PTRACE_REPORTED_MAPS_H
#define KP_CAPTURE_PTRACE_REPORTED_MAPS_H

#include <sys/types.h>

#include "capture/ptrace/record_pipe.h"

struct kp_reported_mapping {
	uint64_t start, end, offset, inode;
	uint64_t path_hash; /* 0 if the mapping is not of a file */
};

/* The mappings of one process that kprof has been sent. Starts zeroed. */
struct kp_reported_maps {
	KP_VEC(struct kp_reported_mapping) list;
	uint64_t next_refresh;
};

/* Rereads the maps, and emits a record for each new mapping. Unreadable maps leave `list` empty. */
void kp_reported_maps_refresh(struct kp_reported_maps *reported, pid_t pid, pid_t tid,
			      struct kp_record_pipe *pipe);

/* The mapping that was reported for an address, or NULL. */
const struct kp_reported_mapping *kp_reported_maps_find(const struct kp_reported_maps *reported,
							uint64_t address);

/* True if the mapping that was reported for an address is still there. */
bool kp_reported_maps_are_current(const struct kp_reported_maps *reported, pid_t tid,
				  uint64_t address);

#endif
