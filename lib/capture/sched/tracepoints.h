/* tracepoints.h - the tracepoint events that the scheduler sampler opens, and their ring buffers.
 *
 * A copy of a user stack is a hundred times the size of any other record, so stacks have their own
 * events, which write to the extra ring buffers. When threads wake too often, kprof then loses
 * stacks and not scheduler events.
 */
#ifndef KP_CAPTURE_SCHED_TRACEPOINTS_H
#define KP_CAPTURE_SCHED_TRACEPOINTS_H

#include "capture/ring/ring_set.h"
#include "capture/sched/trace_format.h"

/* A record's `event` is one of these. */
enum kp_tracepoint_kind {
	/* Per-thread. KP_TP_BLOCK also gives the thread's SWITCH records. */
	KP_TP_BLOCK,
	KP_TP_SLEEPER_STACK,
	KP_TP_TIMEOUT,

	/* CPU-wide. KP_TP_WAKER_STACK may be per-thread too. */
	KP_TP_WAKE,
	KP_TP_IRQ_WAKE, /* always has a kernel callchain, which identifies some interrupts */
	KP_TP_WAKER_STACK,
	KP_TP_IRQ_ENTRY,
	KP_TP_IRQ_EXIT,
	KP_TP_SOFTIRQ_ENTRY,
	KP_TP_TIMER_ENTRY,
	KP_TP_TIMER_EXIT,
	KP_TP_TRACKER, /* see capture/sampler/plan.h */
	KP_TP_KIND_COUNT,
};

typedef KP_VEC(struct kp_ring_event) kp_tracepoint_fds; /* each `index` is a kind */

struct kp_sched_settings {
	struct kp_access access;
	uint32_t stack_size; /* 0: no stacks */
	enum {
		KP_NO_WAKER_STACKS,
		KP_WAKER_STACKS,
		/* Also through a per-thread event, which does not wait for a filter's renewal. */
		KP_WAKER_STACKS_ON_THREADS,
	} wakers;
	uint64_t timeout_function; /* the callback of a timeout's hrtimer; 0 if it is unknown */
	bool inherit;              /* children inherit the per-thread events */
};

struct kp_tracepoints {
	struct kp_sched_settings settings;
	struct kp_trace_format formats[KP_TP_KIND_COUNT];
	struct kp_ring_set set;
	uint64_t stacks_paid_at; /* when the byte budget will have covered the stacks so far */
};

/* `tp` must be zeroed. Call kp_ring_set_deinit() on tp->set afterwards, even after a failure. */
int kp_tracepoints_init(struct kp_tracepoints *tp, const struct kp_sched_settings *settings,
			struct kp_error *err);

/* Appends a disabled event for each CPU, unless the kind is for stacks that are not wanted. `tid`
 * is -1 for every task. `filter`, which may be NULL, narrows the kind's own filter. On failure,
 * errnum is that of the system call. */
int kp_tracepoints_open(struct kp_tracepoints *tp, enum kp_tracepoint_kind kind, pid_t tid,
			const char *filter, kp_tracepoint_fds *fds, struct kp_error *err);
void kp_tracepoints_close(struct kp_tracepoints *tp, kp_tracepoint_fds *fds);
void kp_tracepoints_enable(const kp_tracepoint_fds *fds, bool on);

/* The ring buffers for stacks are left out while they are over budget. False if memory ran out. */
bool kp_tracepoints_add_descriptors(const struct kp_tracepoints *tp, kp_pollfds *polled);

/* Drains all the ring buffers. If records other than stacks may have been lost, it lowers
 * *complete_until to a time before which none were. False if memory ran out. */
bool kp_tracepoints_drain(struct kp_tracepoints *tp, uint64_t *complete_until);

#endif
