/* tracepoints.h - the perf events through which the scheduler is watched, and the rings that they
 * fill.
 *
 * A copy of a user stack is a hundred times the size of any other record, so the copies have events
 * and rings of their own. When threads wake too often it is they that are lost, and not the count.
 */
#ifndef KP_CAPTURE_SCHED_TRACEPOINTS_H
#define KP_CAPTURE_SCHED_TRACEPOINTS_H

#include "capture/ring/mmap_ring.h"
#include "capture/sampler/sampler.h"
#include "capture/sched/trace_format.h"

/* A record's `event` is one of these. */
enum kp_tracepoint_kind {
	/* On a thread. The first also tells when it gets a CPU, and when it leaves one. */
	KP_TP_BLOCK,
	KP_TP_SLEEPER_STACK,
	KP_TP_TIMEOUT,

	/* On every task; a waker's stack may be taken on a thread too. */
	KP_TP_WAKE,
	KP_TP_IRQ_WAKE, /* it always has a kernel stack, which names some interrupts */
	KP_TP_WAKER_STACK,
	KP_TP_IRQ_ENTRY,
	KP_TP_IRQ_EXIT,
	KP_TP_SOFTIRQ_ENTRY,
	KP_TP_TIMER_ENTRY,
	KP_TP_TIMER_EXIT,
	KP_TP_TRACKER, /* see capture/sampler/plan.h */
	KP_TP_KIND_COUNT,
};

struct kp_tracepoint_fd {
	int fd;
	enum kp_tracepoint_kind kind;
	uint64_t id;
};

typedef KP_VEC(struct kp_tracepoint_fd) kp_tracepoint_fds;

struct kp_sched_settings {
	struct kp_access access;
	uint32_t stack_size; /* 0: no stacks */
	enum {
		KP_NO_WAKER_STACKS,
		KP_WAKER_STACKS,
		/* Also by a tap on each thread, which needs no filter and so is never late. */
		KP_WAKER_STACKS_ON_THREADS,
	} wakers;
	uint64_t timeout_function; /* what the timer of a time-out calls; 0 if that is not known */
	bool inherit;              /* a tap on a thread passes to what that starts */
};

/* A zeroed board has no rings. */
struct kp_sched_tracepoints {
	struct kp_sched_settings settings;
	struct kp_trace_format formats[KP_TP_KIND_COUNT];
	KP_VEC(struct kp_sched_cpu {
		uint32_t number;
		struct kp_ring turns;
		struct kp_ring stacks;
	}) cpus;
	struct kp_decoder *decoder;
	struct kp_ordered_events queue;
	uint64_t stacks_paid_at; /* when those taken so far will have fitted their budget */
};

/* On failure the board must still be given to kp_sched_tracepoints_deinit(). */
int kp_sched_tracepoints_init(struct kp_sched_tracepoints *board,
			      const struct kp_sched_settings *settings, struct kp_error *err);
void kp_sched_tracepoints_deinit(struct kp_sched_tracepoints *board);

/* Appends a disabled tap for each CPU; or none, if it is for stacks that are not wanted. `tid` is
 * -1 for every task, and `filter`, which may be NULL, narrows the tap's own. On failure, errnum is
 * that of the system call. */
int kp_tracepoint_fds_open(struct kp_sched_tracepoints *board, enum kp_tracepoint_kind kind,
			   pid_t tid, const char *filter, kp_tracepoint_fds *taps,
			   struct kp_error *err);

/* Their records that are still queued can no longer be decoded. */
void kp_tracepoint_fds_close(struct kp_sched_tracepoints *board, kp_tracepoint_fds *taps);

void kp_tracepoint_fds_enable(const kp_tracepoint_fds *taps, bool on);

/* The times that the taps of this kind have fired, whether or not there was room for a record. */
uint64_t kp_tracepoint_fds_count(const kp_tracepoint_fds *taps, enum kp_tracepoint_kind kind);

/* Appends the rings that are to be drained when half full. False if memory ran out. */
bool kp_sched_tracepoints_add_descriptors(const struct kp_sched_tracepoints *board,
					  kp_pollfds *polled);

/* Moves what the rings hold to the queue. If any but stacks may have been lost, it lowers
 * *whole_until to a time before which none were. False if memory ran out. */
bool kp_sched_tracepoints_drain(struct kp_sched_tracepoints *board, uint64_t *whole_until);

#endif
