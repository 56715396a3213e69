/* waits.h - the result of kprof wakeups: who woke each thread, and after how long.
 *
 * A wait has two parts: the time blocked, until the wakeup; and the delay from the wakeup until the
 * thread runs. Times are in nanoseconds. The waits belong with a profile, whose catalog has their
 * threads and whose bins have the time blocked at each stack.
 */
#ifndef KP_PROFILE_DATA_WAITS_H
#define KP_PROFILE_DATA_WAITS_H

#include "base/clock.h"
#include "capture/sys/procfs.h"
#include "profile/data/profile.h"

#define KP_STILL_BLOCKED "[still blocked]"

/* Histogram classes: class 0 is under 1 us, and the others start at 1, 2, 5, 10 us and so on. */
enum {
	KP_WAIT_CLASSES = 40
};

struct kp_wait_options {
	kp_pids tids; /* empty: every thread of the target */
	uint64_t min_length;
	bool stacks;     /* of the sleepers */
	size_t examples; /* how many long waits, and unfinished ones, to keep with wakers' stacks */
};

/* A thread that waited, and what woke it. Threads are indices in the catalog. */
struct kp_wait_pair {
	uint32_t sleeper;
	uint32_t waker;    /* KP_NONE if there is a cause */
	const char *cause; /* interned, such as "[timer]" or "[irq eth0]"; or NULL */
};

struct kp_wait {
	struct kp_wait_pair pair;
	uint32_t process; /* the sleeper's */
	uint64_t began;   /* from the start of the run */
	uint64_t blocked, delay;
	bool ended;   /* false if it was still blocked at the end of the run */
	bool partial; /* its start was not seen, so the real wait was longer */
	kp_sites sleeper_stack, waker_stack; /* innermost first; either may be empty */
};

struct kp_wait_row {
	struct kp_wait_pair pair;
	uint64_t wakeups; /* 0 for a thread that is still blocked */
	uint64_t blocked, blocked_max, delay, delay_max;
};

/* After kp_waits_finish() the stacks are slices of the profile's sites, so they get symbolized. */
struct kp_long_wait {
	struct kp_wait wait;
	size_t others; /* other threads that are still blocked with the same stack */
};

typedef KP_VEC(struct kp_long_wait) kp_long_waits;

struct kp_waits {
	const struct kp_wait_options *options;
	struct kp_dense_map rows; /* struct kp_wait_row; once finished, the longest first */
	/* Once finished, these two lists are sorted longest first. */
	kp_long_waits longest;    /* no two have the same pair, or the same stacks */
	kp_long_waits unfinished; /* the longest for each distinct stack */
	uint64_t blocked_histogram[KP_WAIT_CLASSES], delay_histogram[KP_WAIT_CLASSES];
	struct kp_bins bins;
	bool finished;

	uint64_t wakeups, still_blocked;
	uint64_t too_short; /* waits that were left out as shorter than options->shortest */
	uint64_t partial;
	uint64_t unexplained;       /* wakeups whose waker was not seen */
	uint64_t inferred;          /* unseen wakeups that were attributed to an expired timeout */
	uint64_t incomplete_stacks; /* waits whose user stack is incomplete because it was not
				       copied */
	uint64_t lost, gaps;
};

/* The options must outlive the waits. */
int kp_waits_init(struct kp_waits *waits, const struct kp_wait_options *options, size_t bin_memory,
		  struct kp_error *err);
void kp_waits_deinit(struct kp_waits *waits); /* accepts zeroed waits */

/* Counts a wait, and copies its stacks if it keeps them. False if memory ran out. */
bool kp_waits_add(struct kp_waits *waits, const struct kp_wait *wait);

/* Sorts the results, and moves the bins and stacks to the profile. False if memory ran out. */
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

/* The shortest time in a class of the histograms. */
uint64_t kp_wait_class_start(size_t index);

#endif
