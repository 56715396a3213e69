/* sched_event.h - the scheduler events of a watched thread.
 *
 * A wait is three events: the thread blocks, something wakes it, and it runs. Events come in order
 * of time, which is not always that order: a thread can be woken while it is preparing to sleep,
 * and may then not block at all. An event may come twice.
 */
#ifndef KP_CAPTURE_SCHED_SCHED_EVENT_H
#define KP_CAPTURE_SCHED_SCHED_EVENT_H

#include "capture/sys/record.h"

enum kp_sched_event_kind {
	KP_SCHED_WATCHED,      /* its events are reported from now on; its state is unknown */
	KP_SCHED_SETS_TIMEOUT, /* for a wait that it is about to begin */
	KP_SCHED_BLOCKS,
	KP_SCHED_WOKEN,
	KP_SCHED_RUNS,
	KP_SCHED_LEAVES, /* it leaves its CPU, whether or not it blocks */
	KP_SCHED_ENDS,

	/* Each comes just before or after its BLOCKS or WOKEN event, and may be missing. */
	KP_SCHED_SLEEPER_STACK,
	KP_SCHED_WAKER_STACK,

	/* Applies to all threads: events were lost, up to this time. */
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

	/* For BLOCKS and WOKEN, the sample of the sleeper or the waker, with its kernel callchain.
	 * For the two stack events, the sample with the user state. Otherwise NULL. */
	const struct kp_record *sample;

	enum kp_wakeup_context context;
	const char *interrupt; /* the name of the irq or the softirq; "" if it has none */
	uint64_t expires;      /* of a timeout */
};

/* Pointers in an event are valid only while it is being handled. A failure stops the stream. */
struct kp_sched_event_sink {
	int (*handle)(void *context, const struct kp_sched_event *event, struct kp_error *err);
	void *context;
};

#endif
