/* sched_event.h - what the scheduler does with a watched thread, one step at a time.
 *
 * A wait is three turns: the thread blocks, something wakes it, and it runs. They come in order of
 * time, which is not always that order: a thread can be woken while it is still on its way to
 * sleep, and may then not block at all. A turn may come twice.
 */
#ifndef KP_CAPTURE_SCHED_SCHED_EVENT_H
#define KP_CAPTURE_SCHED_SCHED_EVENT_H

#include "capture/sys/record.h"

enum kp_sched_event_kind {
	KP_SCHED_WATCHED,      /* its turns are told from now on; what it is doing is not known */
	KP_SCHED_SETS_TIMEOUT, /* for a wait that it is about to begin */
	KP_SCHED_BLOCKS,
	KP_SCHED_WOKEN,
	KP_SCHED_RUNS,
	KP_SCHED_LEAVES, /* its CPU, whether or not it blocks */
	KP_SCHED_ENDS,

	/* Each of these goes with a turn above, just before or after it; or is missing. */
	KP_SCHED_SLEEPER_STACK,
	KP_SCHED_WAKER_STACK,

	/* Of no one thread: turns have been lost, up to this time. */
	KP_SCHED_GAP,
};

/* What the CPU was doing when it woke a thread. */
enum kp_wakeup_context {
	KP_WAKEUP_TASK,
	KP_WAKEUP_IDLE,
	KP_WAKEUP_TIMER,
	KP_WAKEUP_IRQ,
	KP_WAKEUP_SOFTIRQ,
};

struct kp_sched_event {
	enum kp_sched_event_kind kind;
	uint64_t time;
	uint32_t tid;

	/* The sample of whoever blocked or did the waking, with its kernel stack; or, for the two
	 * stacks, with its user state. Otherwise NULL. */
	const struct kp_record *sample;

	enum kp_wakeup_context context;
	const char *interrupt; /* the name of the irq or the softirq; "" if it has none */
	uint64_t expires;      /* of an alarm */
};

/* Pointers in a turn are valid only while it is being handled. A failure stops the stream. */
struct kp_sched_event_sink {
	int (*handle)(void *context, const struct kp_sched_event *turn, struct kp_error *err);
	void *context;
};

#endif
