/* event_fds.h - the planned events, opened on one CPU or on one thread, and writing to the rings.
 */
#ifndef KP_CAPTURE_PERF_EVENT_FDS_H
#define KP_CAPTURE_PERF_EVENT_FDS_H

#include <sys/types.h>

#include "capture/ring/mmap_ring.h"
#include "capture/sampler/sampler.h"

struct kp_event_fd {
	int fd;
	uint32_t event; /* an index into the plan's attrs */
	uint64_t id;
	uint64_t since, until; /* a thread's tracker: its running time at the ends of sampling */
};

/* A source starts zeroed but for its first four fields. */
struct kp_event_fds {
	const struct kp_plan *plan;
	struct kp_decoder *decoder;
	uint32_t number; /* given to its records */
	pid_t tid;       /* -1: every task */
	KP_VEC(struct kp_event_fd) descriptors;
	uint64_t clock; /* its tracker's, when last read */
};

/* Opens the events on one more CPU. The tracker starts at once, and sampling too if `start` is set.
 * On failure, errnum is that of the system call. */
int kp_event_fds_open(struct kp_event_fds *source, uint32_t cpu, const struct kp_ring *ring,
		      bool start, struct kp_error *err);

/* Closes the events. Records that are still queued can no longer be decoded. */
void kp_event_fds_deinit(struct kp_event_fds *source);

void kp_event_fds_set_sampling(struct kp_event_fds *source, bool on);

/* Adds the counts so far to readings[], which has an entry for each event. */
void kp_event_fds_read(const struct kp_event_fds *source, struct kp_event_count *readings);

/* True if its thread and all that inherited from it have ended, or its CPU has been offline since
 * before the last call, which must be more than a tick ago. */
bool kp_event_fds_are_dead(struct kp_event_fds *source);

#endif
