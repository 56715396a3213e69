#include "capture/events/event.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"

/* The kernel silently raises a shorter timer period to this. */
static const uint64_t min_timer_period = 10 * KP_MICROSECOND;

/* Slots and the metrics have the event select 0, and these unit masks. */
enum {
	SLOTS_CONFIG = 0x0400,
	FIRST_METRIC_CONFIG = 0x8000,
	METRIC_NUMBER_BITS = 0x0f00,
};

const struct kp_event_traits kp_event_traits[KP_EVENT_KIND_COUNT] = {
	[KP_EVENT_COUNTER] = { .unit = KP_WEIGHT_EVENTS },
	[KP_EVENT_CPU_TIME] = { .unit = KP_WEIGHT_NANOSECONDS },
	[KP_EVENT_OFF_CPU] = { .unit = KP_WEIGHT_NANOSECONDS },
	[KP_EVENT_CALL] = { .unit = KP_WEIGHT_EVENTS, .is_probe = true },
	[KP_EVENT_ALLOC] = { .unit = KP_WEIGHT_EVENTS, .is_probe = true },
};

bool kp_attr_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool kp_event_is_clock(const struct kp_event *event)
{
	return event->kind == KP_EVENT_CPU_TIME;
}

bool kp_event_needs_counter(const struct kp_event *event)
{
	return event->attr.type != PERF_TYPE_SOFTWARE && event->attr.type != PERF_TYPE_TRACEPOINT;
}

bool kp_event_is_core(const struct kp_event *event)
{
	uint32_t type = event->attr.type;
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

bool kp_event_config_for_cpu(const struct kp_event *event, uint32_t cpu,
			     struct perf_event_attr *attr)
{
	for (size_t i = 0; i < event->variant_count; i++) {
		const struct kp_core_variant *variant = &event->variants[i];
		if (kp_cpuset_has(&variant->cpus, cpu)) {
			attr->type = variant->type;
			attr->config = variant->config[0];
			attr->config1 = variant->config[1];
			attr->config2 = variant->config[2];
			return true;
		}
	}
	return event->variant_count == 0;
}

struct perf_event_attr kp_topdown_leader(struct perf_event_attr metric)
{
	metric.config = SLOTS_CONFIG;
	metric.sample_type = metric.sample_period = metric.freq = 0;
	metric.precise_ip = 0;
	return metric;
}

void kp_event_find_topdown_role(struct kp_event *event, uint32_t type)
{
	uint64_t config = event->attr.type == type ? event->attr.config : 0;
	for (size_t i = 0; i < event->variant_count; i++) {
		if (event->variants[i].type == type)
			config = event->variants[i].config[0];
	}
	bool is_metric = (config & ~(uint64_t)METRIC_NUMBER_BITS) == FIRST_METRIC_CONFIG;
	if (!is_metric && config != SLOTS_CONFIG)
		return;
	event->topdown = is_metric ? KP_TOPDOWN_METRIC : KP_TOPDOWN_SLOTS;
	event->topdown_type = type;
}

struct kp_event_scope kp_event_scope(const struct kp_event *event)
{
	struct kp_event_scope scope = { .no_user_mode = event->attr.exclude_user,
					.no_kernel_mode = event->attr.exclude_kernel };
	if (event->variant_count)
		scope.first_cpu = kp_cpuset_next(&event->variants[0].cpus, 0);
	for (size_t i = 0; i < event->variant_count; i++)
		scope.cpu_count += kp_cpuset_count(&event->variants[i].cpus);
	return scope;
}

struct kp_rate kp_event_rate(const struct kp_event *event, struct kp_rate asked)
{
	if (kp_event_is_probe(event))
		return (struct kp_rate){ .period = 1 };
	if (event->rate.frequency || event->rate.period)
		return event->rate;
	if (asked.frequency || asked.period)
		return asked;
	return event->attr.type == PERF_TYPE_TRACEPOINT
		       ? (struct kp_rate){ .period = 1 }
		       : (struct kp_rate){ .frequency = KP_DEFAULT_FREQUENCY };
}

uint64_t kp_event_period(const struct kp_event *event, struct kp_rate asked)
{
	struct kp_rate rate = kp_event_rate(event, asked);
	return rate.frequency && kp_event_is_clock(event) ? KP_SECOND / rate.frequency
							  : rate.period;
}

int kp_event_check_rate(const struct kp_event *event, struct kp_rate asked, struct kp_error *err)
{
	struct kp_rate rate = kp_event_rate(event, asked);
	if (kp_event_is_clock(event) && kp_event_period(event, rate) < min_timer_period)
		return kp_fail(err, 0,
			       "%s cannot fire more often than every %" PRIu64 " ns (%" PRIu64
			       " Hz)",
			       event->name, min_timer_period, KP_SECOND / min_timer_period);
	return 0;
}

int kp_event_fit_rate(struct kp_event *event, struct kp_rate asked, struct kp_error *err)
{
	uint64_t frequency = kp_event_rate(event, asked).frequency;
	long limit = kp_read_sysctl("/proc/sys/kernel/perf_event_max_sample_rate", 0);
	if (limit <= 0 || frequency <= (uint64_t)limit)
		return 0;
	if (!asked.frequency && !event->rate.frequency) {
		/* The limit is a multiple of the tick rate, so avoid sampling in step with it. */
		event->rate.frequency = ((uint64_t)limit - 1) | 1;
		return 0;
	}
	kp_error_set(err, 0, "%" PRIu64 " Hz is above the kernel's limit of %ld Hz", frequency,
		     limit);
	kp_hint(err, "Lower -F, or: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
		frequency);
	return -1;
}
