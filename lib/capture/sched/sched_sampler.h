/* sched_sampler.h - a sampler that reports when watched threads block, are woken and run.
 *
 * Blocking is seen by tracepoints on the attached threads, which their children inherit. A wakeup
 * happens in the waker, which may be any task or interrupt, so it is seen by CPU-wide tracepoints,
 * with a filter that is renewed as threads start and exit. For the same reason, the FORK, COMM and
 * MMAP records cover the whole system.
 *
 * Scheduler events begin at the first drain after kp_sampler_start(). In the totals, the count of
 * event 0 is the number of times that the threads blocked, including lost records.
 */
#ifndef KP_CAPTURE_SCHED_SCHED_SAMPLER_H
#define KP_CAPTURE_SCHED_SCHED_SAMPLER_H

#include "capture/sched/sched_event.h"
#include "capture/sched/tracepoints.h"

/* `events` gets the scheduler events, and `records` gets the other records. */
struct kp_sampler *kp_sched_sampler_create(const struct kp_sched_settings *settings,
					   struct kp_record_sink records,
					   struct kp_sched_event_sink events, struct kp_error *err);

/* The number of watched threads that have not exited. */
size_t kp_sched_sampler_thread_count(const struct kp_sampler *sampler);

#endif
