/* sched_sampler.h - a sampler whose samples are the scheduler's turns with some threads.
 *
 * Blocking is seen by taps on the threads that it is attached to, which pass to what they start.
 * Waking happens in whatever task or interrupt does it, so that is seen by taps on every CPU, with
 * a filter that is renewed as threads come and go. The records of births, names and mappings are
 * those of the whole machine, since any task may turn out to be a waker.
 *
 * Turns begin at the first drain after kp_sampler_start(). In its totals, the count of the first
 * event is the number of times that the threads blocked, lost or not.
 */
#ifndef KP_CAPTURE_SCHED_SCHED_SAMPLER_H
#define KP_CAPTURE_SCHED_SCHED_SAMPLER_H

#include "capture/sched/sched_event.h"
#include "capture/sched/tracepoints.h"

/* `records` gets all that are not turns. */
struct kp_sampler *kp_sched_sampler_create(const struct kp_sched_settings *settings,
					   struct kp_record_sink records,
					   struct kp_sched_event_sink turns, struct kp_error *err);

/* The watched threads that have not ended. */
size_t kp_sched_sampler_threads(const struct kp_sampler *sampler);

#endif
