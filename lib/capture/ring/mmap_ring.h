/* mmap_ring.h - the buffers, one for each CPU, through which the kernel hands over records.
 *
 * A ring belongs to an idle event on kprof itself, so it outlives the tasks and the CPU-wide
 * events that write to it.
 */
#ifndef KP_CAPTURE_RING_MMAP_RING_H
#define KP_CAPTURE_RING_MMAP_RING_H

#include <stddef.h>

#include "capture/ring/ordered_events.h"

struct kp_ring {
	int fd; /* readable when half full; events are redirected to it */
	struct perf_event_mmap_page *page;
	size_t size; /* of the data: a power of two, and at least a page */
};

/* Fails with errnum EPERM if that much memory may not be locked. */
int kp_ring_init(struct kp_ring *ring, uint32_t cpu, size_t size, struct kp_error *err);
void kp_ring_deinit(struct kp_ring *ring); /* accepts a zeroed ring */

/* The bytes that are waiting in it. */
size_t kp_ring_used(const struct kp_ring *ring);

/* Moves all that the ring holds to the queue. Returns the number of bytes, or -1 for no memory. */
long kp_ring_drain(struct kp_ring *ring, const struct kp_decoder *decoder,
		   struct kp_ordered_events *queue);

#endif
