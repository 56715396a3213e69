#include "capture/sampler/plan.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/events/try_open.h"
#include "capture/sys/perf_event_open.h"
#include "capture/sys/perf_regs.h"

enum {
	SMALLEST_WANTED_RING = 512 << 10, /* what an ordinary user may lock for each CPU */
	LARGEST_RING = 4 << 20,
	TYPICAL_SAMPLE_SIZE = 160,
	RING_WITH_STACKS = 8 << 20,         /* a quarter of a second at the default rate */
	RING_WITH_PROBES_STACKS = 32 << 20, /* a thousand calls */
	ALL_RINGS_WITH_STACKS = 256 << 20,
	/* Enough to get out of strdup, fopen or a C++ string, and to see one allocator in another.
	 */
	PROBE_STACK_SIZE = 512,
	PROBE_SAMPLE_SIZE = 384, /* at most, besides its stack */
};

struct perf_event_attr kp_plan_common_attr(struct perf_event_attr attr,
					   const struct kp_access *access)
{
	attr.size = sizeof attr;
	attr.disabled = 1;
	attr.inherit = !access->every_task;
	attr.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr.sample_id_all = 1;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			   (access->lost_count ? PERF_FORMAT_LOST : 0);
	return attr;
}

struct perf_event_attr kp_plan_tracker_attr(const struct kp_access *access)
{
	struct perf_event_attr attr = kp_plan_common_attr(kp_perf_dummy(), access);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.build_id = access->build_ids;
	attr.ksymbol = access->ksymbols;
	return attr;
}

void kp_plan_add_user_stack(struct perf_event_attr *attr, uint32_t stack_size)
{
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = KP_USER_REGISTERS;
	attr->sample_stack_user = stack_size;
}

static void set_rate(struct perf_event_attr *attr, const struct kp_event *event,
		     struct kp_rate asked)
{
	attr->sample_period = kp_event_period(event, asked);
	/* Asking for the period of a software event whose period is fixed makes every event a
	 * sample, so it is asked for only when it varies. It does at a period of one, since a
	 * tracepoint may count many at a time. */
	if (attr->sample_period <= 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (!attr->sample_period) {
		attr->freq = 1;
		attr->sample_freq = kp_event_rate(event, asked).frequency;
	}
}

static struct perf_event_attr sampling_attr(const struct kp_plan *plan,
					    const struct kp_event *event, bool want_idle)
{
	const struct kp_sampling *sampling = &plan->sampling;
	struct perf_event_attr attr = kp_plan_common_attr(event->attr, &plan->access);
	attr.sample_type |= PERF_SAMPLE_IP;
	if (plan->access.cgroup_ids)
		attr.sample_type |= PERF_SAMPLE_CGROUP;
	set_rate(&attr, event, sampling->rate);

	attr.exclude_user |= !sampling->user_mode;
	attr.exclude_kernel |= !sampling->kernel_mode;
	attr.exclude_hv |= attr.exclude_kernel;
	attr.exclude_idle = !want_idle && attr.type == PERF_TYPE_SOFTWARE;
	if (!attr.exclude_kernel) {
		/* The kernel's stack tells its own work from interrupts, and both from idling. */
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_user = 1;
	}
	if (sampling->stacks && KP_NATIVE_MACHINE != EM_NONE)
		kp_plan_add_user_stack(&attr, sampling->stack_size);
	return attr;
}

static uint32_t probe_stack_size(const struct kp_sampling *sampling)
{
	return KP_MAX(sampling->stacks ? sampling->stack_size : 0, (uint32_t)PROBE_STACK_SIZE);
}

/* Only the target has probes, so an outlet is CPU-wide even where stacks are confined to it. */
static void make_outlet(struct perf_event_attr *attr, const struct kp_sampling *sampling)
{
	attr->inherit = attr->exclude_idle = 0;
	attr->sample_type |= PERF_SAMPLE_RAW;
	kp_plan_add_user_stack(attr, probe_stack_size(sampling));
}

size_t kp_sampling_probes(const struct kp_sampling *sampling)
{
	size_t probes = 0;
	for (size_t i = 0; i < sampling->event_count; i++)
		probes += kp_event_is_probe(&sampling->events[i]);
	return probes;
}

size_t kp_plan_probe_room(const struct kp_plan *plan)
{
	return plan->ring_size / (probe_stack_size(&plan->sampling) + PROBE_SAMPLE_SIZE);
}

static size_t ring_size_for_stacks(const struct kp_sampling *sampling)
{
	size_t size = sampling->stacks && kp_sampling_probes(sampling) ? RING_WITH_PROBES_STACKS
								       : RING_WITH_STACKS;
	while (size > SMALLEST_WANTED_RING &&
	       size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS_WITH_STACKS)
		size /= 2;
	return size;
}

/* Room for a second of samples, so that kprof can be kept waiting that long on a busy machine. */
static size_t wanted_ring_size(const struct kp_sampling *sampling)
{
	uint64_t hits_a_second = 0;
	for (size_t i = 0; i < sampling->event_count; i++) {
		struct kp_rate rate = kp_event_rate(&sampling->events[i], sampling->rate);
		if (rate.frequency)
			hits_a_second += rate.frequency;
		else if (kp_event_is_clock(&sampling->events[i]))
			hits_a_second += KP_SECOND / rate.period;
		else
			return LARGEST_RING;
	}
	size_t size = SMALLEST_WANTED_RING;
	while (size < LARGEST_RING && size < hits_a_second * TYPICAL_SAMPLE_SIZE)
		size *= 2;
	return size;
}

static bool has_sampled_cpu(const struct kp_sampling *wanted, const struct kp_event *event)
{
	for (size_t i = 0; i < event->variant_count; i++) {
		KP_EACH_CPU(cpu, &event->variants[i].cpus) {
			if (kp_sampling_has_cpu(wanted, cpu))
				return true;
		}
	}
	return !event->variant_count;
}

int kp_plan_check_event(const struct kp_sampling *wanted, const struct kp_event *event,
			const struct perf_event_attr *attr, const struct kp_access *access,
			struct kp_error *err)
{
	if (attr->exclude_user && attr->exclude_kernel)
		return access->kernel_mode ? kp_fail(err, 0, "%s leaves out the one mode asked for",
						     event->name)
					   : kp_access_require(access, false, err);
	if (!has_sampled_cpu(wanted, event))
		return kp_fail(err, 0, "none of the CPUs to be sampled has %s", event->name);
	return 0;
}

/* Later on, a refusal could be taken for a CPU that is offline or a process that is forbidden. */
static int check_counter(struct kp_plan *plan, size_t index, struct kp_error *err)
{
	const struct kp_event *event = &plan->sampling.events[index];
	struct perf_event_attr *attr = &plan->attrs[index];
	if (!kp_event_needs_counter(event))
		return 0;
	if (event->most_precise)
		attr->precise_ip = KP_MAX_PRECISE_IP;
	int errnum;
	while ((errnum = kp_event_try(event, attr, &plan->access)) && event->most_precise &&
	       attr->precise_ip)
		attr->precise_ip--;
	return errnum ? kp_event_explain(event, attr, &plan->access, errnum, err) : 0;
}

struct perf_event_attr kp_plan_trial_attr(const struct kp_event *event,
					  const struct kp_access *access)
{
	struct perf_event_attr attr = kp_plan_common_attr(event->attr, access);
	set_rate(&attr, event, (struct kp_rate){ 0 });
	attr.exclude_kernel |= !access->kernel_mode;
	attr.exclude_hv |= attr.exclude_kernel;
	return attr;
}

int kp_plan_init(struct kp_plan *plan, const struct kp_sampling *wanted,
		 const struct kp_access *access, enum kp_interest interest, struct kp_error *err)
{
	*plan = (struct kp_plan){ .sampling = *wanted, .access = *access };
	plan->sampling.kernel_mode &= access->kernel_mode;
	size_t probes = kp_sampling_probes(wanted);
	plan->forced_per_task = wanted->stacks && probes < wanted->event_count &&
				access->every_task && interest == KP_INTEREST_TARGET;
	plan->access.every_task &= !plan->forced_per_task;

	for (size_t i = 0; i < wanted->event_count; i++) {
		const struct kp_event *event = &wanted->events[i];
		plan->attrs[i] = sampling_attr(plan, event, interest == KP_INTEREST_ALL);
		if (kp_event_is_probe(event))
			make_outlet(&plan->attrs[i], wanted);
		if (kp_plan_check_event(wanted, event, &plan->attrs[i], access, err) ||
		    check_counter(plan, i, err))
			return -1;
	}
	plan->attrs[wanted->event_count] = kp_plan_tracker_attr(&plan->access);
	plan->ring_size =
		wanted->stacks || probes ? ring_size_for_stacks(wanted) : wanted_ring_size(wanted);
	return 0;
}
