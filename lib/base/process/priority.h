/* priority.h - have the calling thread run as soon as it wakes, for as long as it asks for little.
 *
 * That is the lowest real-time priority where it is allowed, and otherwise a short time slice,
 * which Linux 6.12 and later reward with an earlier turn. A policy or a niceness that the user
 * chose is left alone. Children inherit none of this.
 */
#ifndef KP_BASE_PROCESS_PRIORITY_H
#define KP_BASE_PROCESS_PRIORITY_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed value has not begun. */
struct kp_priority_boost {
	bool real_time;
	uint64_t reviewed, cpu_time; /* at the last review */
};

void kp_priority_boost_begin(struct kp_priority_boost *haste);
void kp_priority_boost_end(struct kp_priority_boost *haste);

/* Gives up real-time priority if the thread has been taking much of a CPU. Call it often. */
void kp_priority_boost_review(struct kp_priority_boost *haste);

/* The short time slice alone, under the ordinary policy and at the niceness that the thread has. */
void kp_shorten_slice(void);

#endif
