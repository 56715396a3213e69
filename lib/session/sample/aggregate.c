#include "session/sample/aggregate.h"

#include "base/clock.h"

#define IDLE "[idle]"

bool kp_aggregator_init(struct kp_aggregator *aggregator, size_t bin_memory)
{
	*aggregator = (struct kp_aggregator){ 0 };
	return kp_bins_init(&aggregator->bins, bin_memory);
}

void kp_aggregator_deinit(struct kp_aggregator *aggregator)
{
	kp_bins_deinit(&aggregator->bins);
}

bool kp_aggregator_keep_idle(struct kp_aggregator *aggregator, struct kp_catalog *catalog)
{
	aggregator->idle = (struct kp_resolved_sample){
		.context = KP_CONTEXT_IDLE,
		.in_target = true,
		.process = kp_catalog_add_task(&catalog->processes, 0, IDLE),
		.thread = kp_catalog_add_task(&catalog->threads, 0, IDLE),
		.cgroup = KP_NONE,
		.driver = KP_NONE,
		.site = { .module = kp_catalog_add_module(catalog, KP_MODULE_MARKER, IDLE, ""),
			  .function = KP_NONE },
	};
	return aggregator->idle.site.module != KP_NONE;
}

static struct kp_bin_key key_of(const struct kp_resolved_sample *sample, uint64_t cpu, size_t event)
{
	return (struct kp_bin_key){ .process = sample->process,
				    .thread = sample->thread,
				    .cgroup = sample->cgroup,
				    .driver = sample->driver,
				    .cpu = (uint16_t)cpu,
				    .event = (uint8_t)event,
				    .context = (uint8_t)sample->context,
				    .driver_frames = sample->driver_frames,
				    .irqs_off = sample->irqs_off,
				    .late_place = sample->late.place };
}

static int count_sample(void *context, const struct kp_resolved_sample *sample,
			struct kp_error *err)
{
	struct kp_aggregator *aggregator = context;
	const struct kp_resolved_sample *where =
		sample->context == KP_CONTEXT_IDLE ? &aggregator->idle : sample;
	if (!where->in_target)
		return 0;
	aggregator->hits += sample->value.hits;
	struct kp_bin bin = { key_of(where, sample->cpu, sample->event), sample->value };
	bin.value.weight += where->late.missed;
	return kp_bins_add(&aggregator->bins, bin, &where->site, &where->callers)
		       ? 0
		       : kp_no_memory(err);
}

struct kp_sample_consumer kp_aggregator_consumer(struct kp_aggregator *aggregator)
{
	return (struct kp_sample_consumer){ count_sample, aggregator };
}

int kp_aggregator_finish(struct kp_aggregator *aggregator, struct kp_profile *profile,
			 struct kp_error *err)
{
	return kp_profile_take_bins(profile, &aggregator->bins) ? 0 : kp_no_memory(err);
}

bool kp_aggregator_add_idle_time(struct kp_aggregator *aggregator, struct kp_profile *profile)
{
	const struct kp_resolved_sample *idle = &aggregator->idle;
	if (!kp_aggregator_keep_idle(aggregator, &profile->catalog))
		return false;
	for (size_t i = 0; i < profile->event_count; i++) {
		struct kp_rate rate = profile->events[i].rate;
		if (profile->events[i].kind != KP_EVENT_CPU_TIME)
			continue;
		uint64_t period = rate.period ?: KP_SECOND / rate.frequency;
		KP_EACH(cpu, &profile->system.cpus) {
			uint64_t hits = (cpu->time[KP_CPU_IDLE] + period / 2) / period;
			struct kp_bin bin = { key_of(idle, cpu->cpu, i),
					      { hits, hits * period, 0 } };
			bin.key.site = (uint32_t)profile->sites.count;
			bin.key.callers = KP_NONE;
			if (hits && !kp_vec_push(&profile->bins, bin))
				return false;
		}
	}
	return kp_vec_push(&profile->sites, idle->site);
}
