/* waits.h - who ended the waits of some threads, and after how long.
 *
 * A wait has two parts: the time blocked, until the wakeup, and the delay from then until the
 * thread runs. Waits go with a profile, whose catalog has their threads, and whose bins have the
 * time blocked at each stack.
 */
#ifndef KP_PROFILE_DATA_WAITS_H
#define KP_PROFILE_DATA_WAITS_H

#include "base/clock.h"
#include "capture/sys/procfs.h"
#include "profile/data/profile.h"

#define KP_STILL_BLOCKED "[still blocked]"

/* Class 0 is under a microsecond; the others start at 1, 2, 5, 10, 20 and so on. */
enum {
	KP_WAIT_CLASSES = 40
};

struct kp_wait_options {
	kp_pids tids; /* empty: every thread of the target */
	uint64_t shortest;
	bool stacks;     /* of the sleepers */
	size_t examples; /* the long waits to keep, of either kind; they have wakers' stacks too */
};

/* The two ends of a wait. Threads are indices in the catalog. */
struct kp_wait_pair {
	uint32_t sleeper;
	uint32_t waker;    /* KP_NONE if there is a cause */
	const char *cause; /* pooled: "[timer]", "[irq eth0]" and the like; or NULL */
};

struct kp_wait {
	struct kp_wait_pair pair;
	uint32_t process; /* the sleeper's */
	uint64_t began;   /* from the start of the run */
	uint64_t blocked, delay;
	bool ended;   /* if not, it was still blocked at the end of the run */
	bool partial; /* it began before it could be seen, and so was longer than this */
	kp_sites sleeper_stack, waker_stack; /* innermost first; either may be empty */
};

struct kp_wait_row {
	struct kp_wait_pair pair;
	uint64_t wakeups; /* 0 for a thread that is still blocked */
	uint64_t blocked, blocked_max, delay, delay_max;
};

/* Once the waits are finished, its stacks borrow the profile's sites, and so get named. */
struct kp_long_wait {
	struct kp_wait wait;
	size_t others; /* threads that are still blocked at the same place */
};

typedef KP_VEC(struct kp_long_wait) kp_long_waits;

struct kp_waits {
	const struct kp_wait_options *options;
	struct kp_dense_map rows; /* once finished, the most time first */
	/* Once finished, these two are in order. */
	kp_long_waits longest;    /* no two of one row, or with the same stacks */
	kp_long_waits unfinished; /* each the longest at its stack */
	uint64_t blocked_histogram[KP_WAIT_CLASSES], delay_histogram[KP_WAIT_CLASSES];
	struct kp_bins bins;
	bool finished;

	uint64_t wakeups, still_blocked;
	uint64_t too_short; /* waits that were left out for it */
	uint64_t partial;
	uint64_t unexplained; /* wakeups whose waker was not seen */
	uint64_t inferred;    /* and those that were put down to a time-out that was due */
	uint64_t stackless;   /* waits that lack a user stack, or part of one, for want of a copy */
	uint64_t lost, gaps;
};

/* The options must outlive the waits. */
int kp_waits_init(struct kp_waits *waits, const struct kp_wait_options *options, size_t bin_memory,
		  struct kp_error *err);
void kp_waits_deinit(struct kp_waits *waits); /* accepts zeroed waits */

/* Counts a wait, whose stacks are borrowed. False if memory ran out. */
bool kp_waits_add(struct kp_waits *waits, const struct kp_wait *wait);

/* Puts all in order, and moves the stacks to the profile. False if memory ran out. */
bool kp_waits_finish(struct kp_waits *waits, struct kp_profile *profile);

void kp_wait_row_add(struct kp_wait_row *sum, const struct kp_wait_row *part);

static inline const struct kp_wait_row *kp_waits_row(const struct kp_waits *waits, size_t index)
{
	return kp_dense_map_at(&waits->rows, index);
}

static inline uint64_t kp_wait_length(const struct kp_wait *wait)
{
	return wait->blocked + wait->delay;
}

/* The shortest time that is in a class. */
uint64_t kp_wait_class_start(size_t index);

#endif
