/* thread_sample.h - sample one thread.
 *
 * Only a thread that was on a CPU at the tick may be sampled, but /proc shows state R for a thread
 * on a run queue too. Comparing its schedstat before the interrupt and after the stop tells the two
 * apart. An unchanged schedstat also means that a sleeping thread costs one read per tick.
 */
#ifndef KP_CAPTURE_PTRACE_THREAD_SAMPLE_H
#define KP_CAPTURE_PTRACE_THREAD_SAMPLE_H

#include "capture/ptrace/frame_chain.h"
#include "capture/ptrace/threads.h"
#include "capture/ptrace/tracer_messages.h"

/* The state of the tracer process. It is never freed. */
struct kp_tracer {
	struct kp_tracer_settings settings;
	struct kp_record_pipe pipe;
	struct kp_sampled_threads threads;
	KP_VEC(struct kp_sampled_thread *) traced;
	uint8_t *stack; /* a buffer for one stack copy; NULL if stacks are not wanted */
	struct kp_frame_chain chain; /* of the latest stack copy */

	bool sampling;
	uint32_t tick_cpu;     /* where the tracer ran the latest tick */
	uint64_t woke_after;   /* the earliest that the tracer can have got its CPU */
	uint64_t stopped_by;   /* the latest that the current ptrace-stop can have begun */
	uint64_t deferred_due; /* when to look at the deferred threads, or UINT64_MAX */
	struct kp_totals totals;
};

/* Rereads schedstat, and adds up CPU time. False if the thread has certainly not run. */
bool kp_thread_update(struct kp_sampled_thread *thread, struct kp_tracer *tracer);

/* Call these in turn, each for all threads. The second interrupts the thread if it is running. It
 * may instead set thread->deferred, and must then be called again at tracer->deferred_due. */
void kp_thread_observe(struct kp_sampled_thread *thread, struct kp_tracer *tracer);
void kp_thread_tick(struct kp_sampled_thread *thread, struct kp_tracer *tracer);

/* Takes a thread in KP_TRACEE_STOPPED, releases it, and emits its samples. */
void kp_thread_sample(struct kp_sampled_thread *thread, struct kp_tracer *tracer);

#endif
