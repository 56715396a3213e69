/* plan.h - turn what the user asked to sample into perf event attributes and a ring buffer size.
 *
 * On each CPU or thread, kprof opens the requested events and then a tracker: a dummy event that
 * gives the FORK, EXIT, COMM and MMAP records. The tracker is separate so that it can run before
 * sampling starts, and so that lost samples are counted apart from other lost records.
 */
#ifndef KP_CAPTURE_SAMPLER_PLAN_H
#define KP_CAPTURE_SAMPLER_PLAN_H

#include <stddef.h>

#include "base/cpuset.h"
#include "capture/events/event.h"
#include "capture/sys/perf_access.h"
#include "capture/sys/tracer_process.h"
#include "capture/uprobe/uprobes.h"

enum {
	/* Enough for a compiler's recursion, and for a frame with a 16 KiB buffer. */
	KP_DEFAULT_STACK_SIZE = 32 << 10,
	KP_MAX_STACK_SIZE = 63 << 10, /* a whole record must be under 64 KiB */
};

/* What the user asked to sample. */
struct kp_sampling {
	struct kp_event events[KP_MAX_EVENTS];
	size_t event_count;
	struct kp_rate rate;         /* as asked for; kp_event_rate() gives each event's */
	bool user_mode, kernel_mode; /* the modes wanted; at least one */
	struct kp_cpuset cpus;       /* empty: all */
	bool stacks;
	uint32_t stack_size; /* the bytes of user stack to copy; a multiple of 8 */
};

struct kp_plan {
	struct kp_sampling sampling; /* without kernel mode, if the kernel denies it */
	struct kp_access access;
	bool forced_per_task; /* every_task was cleared, to copy only the target's stacks */
	struct perf_event_attr attrs[KP_MAX_EVENTS + 1]; /* the tracker follows the events */
	struct kp_uprobes
		*uprobes; /* to connect the output events to; NULL if there are no probes */
	struct kp_tracer_process *tracer; /* the command's parent; NULL if kprof is */
	size_t ring_size;                 /* in bytes; the size to try first */
};

/* Which samples will be kept. */
enum kp_interest {
	KP_INTEREST_TARGET,
	KP_INTEREST_BUSY, /* the samples of every task */
	KP_INTEREST_ALL,  /* the samples of idle CPUs too */
};

/* Fails, with the cause, if an event cannot be sampled in the requested modes and on these CPUs. */
int kp_plan_init(struct kp_plan *plan, const struct kp_sampling *wanted,
		 const struct kp_access *access, enum kp_interest interest, struct kp_error *err);

/* A plan with no events, whose CPU-wide tracker gives only SWITCH records. */
struct kp_plan kp_plan_for_switches(const struct kp_plan *plan);

/* True if the event asks for precision, and the plan gave that up in order to copy stacks. */
bool kp_plan_drops_precision(const struct kp_plan *plan, size_t index);

/* How many of the events are probes. */
size_t kp_sampling_probe_count(const struct kp_sampling *sampling);

/* How many probe samples fit in a ring buffer. */
size_t kp_plan_probe_capacity(const struct kp_plan *plan);

/* Adds the attributes that let an event share a ring buffer and a decoder with any other event. */
struct perf_event_attr kp_plan_common_attr(struct perf_event_attr attr,
					   const struct kp_access *access);
struct perf_event_attr kp_plan_tracker_attr(const struct kp_access *access);

/* Makes each sample hold the user registers and a copy of the user stack. */
void kp_plan_add_user_stack(struct perf_event_attr *attr, uint32_t stack_size);

/* Makes the kernel follow the user frame pointers too, since they may lead beyond the copy. */
void kp_plan_add_frame_pointers(struct perf_event_attr *attr);

/* Attributes for kp_event_try(): the default rate, in all the modes that this user may sample. */
struct perf_event_attr kp_plan_trial_attr(const struct kp_event *event,
					  const struct kp_access *access);

/* Fails if `attr` excludes both modes, or if none of the wanted CPUs has the event. */
int kp_plan_check_event(const struct kp_sampling *wanted, const struct kp_event *event,
			const struct perf_event_attr *attr, const struct kp_access *access,
			struct kp_error *err);

static inline bool kp_sampling_has_cpu(const struct kp_sampling *sampling, uint32_t cpu)
{
	return kp_cpuset_has(&sampling->cpus, cpu) || !kp_cpuset_count(&sampling->cpus);
}

static inline bool kp_plan_samples_cpu(const struct kp_plan *plan, uint32_t cpu)
{
	return kp_sampling_has_cpu(&plan->sampling, cpu);
}

#endif
