#include "session/sample/aggregate.h"

#include "base/clock.h"

#define IDLE "[idle]"

static const enum kp_cpu_state state_of[KP_CONTEXT_COUNT] = {
	[KP_CONTEXT_USER] = KP_CPU_USER,       [KP_CONTEXT_KERNEL] = KP_CPU_KERNEL,
	[KP_CONTEXT_SOFTIRQ] = KP_CPU_SOFTIRQ, [KP_CONTEXT_IRQ] = KP_CPU_IRQ,
	[KP_CONTEXT_GUEST] = KP_CPU_USER,      [KP_CONTEXT_IDLE] = KP_CPU_IDLE,
};

bool kp_aggregator_init(struct kp_aggregator *tally, const struct kp_profile *profile,
			struct kp_machine *space, size_t bin_memory)
{
	*tally = (struct kp_aggregator){
		.space = space,
		.clock_event = KP_NONE,
		.cpu_time = kp_idmap_create(KP_CPU_STATE_COUNT * sizeof(uint64_t)),
	};
	for (uint32_t i = 0; i < profile->event_count && tally->clock_event == KP_NONE; i++) {
		if (profile->events[i].kind == KP_EVENT_CPU_TIME)
			tally->clock_event = i;
	}
	return tally->cpu_time && kp_bins_init(&tally->bins, bin_memory);
}

void kp_aggregator_deinit(struct kp_aggregator *tally)
{
	kp_bins_deinit(&tally->bins);
	kp_idmap_destroy(KP_TAKE(tally->cpu_time));
}

static struct kp_resolved_sample enter_idle(struct kp_catalog *catalog)
{
	return (struct kp_resolved_sample){
		.context = KP_CONTEXT_IDLE,
		.in_target = true,
		.process = kp_catalog_add_task(&catalog->processes, 0, IDLE),
		.thread = kp_catalog_add_task(&catalog->threads, 0, IDLE),
		.cgroup = KP_NONE,
		.driver = KP_NONE,
		.site = { .module = kp_catalog_add_module(catalog, KP_MODULE_MARKER, IDLE, ""),
			  .function = KP_NONE },
	};
}

bool kp_aggregator_count_idle_samples(struct kp_aggregator *tally, struct kp_catalog *catalog)
{
	tally->counts_idle = true;
	tally->idle = enter_idle(catalog);
	return tally->idle.site.module != KP_NONE;
}

int kp_aggregator_count(struct kp_aggregator *tally, const struct kp_record *record, uint32_t event,
			struct kp_error *err)
{
	struct kp_resolved_sample place;
	if (kp_machine_resolve(tally->space, record, &place, err))
		return -1;
	if (place.context == KP_CONTEXT_IDLE && tally->counts_idle)
		place = tally->idle;
	if (event == tally->clock_event) {
		uint64_t *time = kp_idmap_insert(tally->cpu_time, record->cpu);
		if (!time)
			return kp_no_memory(err);
		time[state_of[place.context]] += record->sample.period;
		tally->chosen_time += place.in_target ? record->sample.period : 0;
	}
	tally->doubtful[event] += place.maybe_in_target;
	uint64_t bytes = record->sample.bytes;
	int admitted =
		place.in_target ? kp_probes_filter(tally->prober, record, &place, &bytes) : 0;
	if (admitted <= 0)
		return admitted ? kp_no_memory(err) : 0;

	struct kp_bin_key key = { .process = place.process,
				  .thread = place.thread,
				  .cgroup = place.cgroup,
				  .driver = place.driver,
				  .cpu = (uint16_t)record->cpu,
				  .event = (uint8_t)event,
				  .context = (uint8_t)place.context };
	tally->hits++;
	struct kp_bin hit = { key, { 1, record->sample.period, bytes } };
	return kp_bins_add(&tally->bins, hit, &place.site, &place.callers) ? 0 : kp_no_memory(err);
}

static int handle(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct kp_aggregator *tally = context;
	if (record->kind == KP_RECORD_SAMPLE)
		return kp_aggregator_count(tally, record, record->event, err);
	if (record->pid)
		tally->last_change = record->time;
	return kp_machine_apply(tally->space, record, err)
		       ?: kp_probes_on_record(tally->prober, record, err);
}

struct kp_record_sink kp_aggregator_sink(struct kp_aggregator *tally)
{
	return (struct kp_record_sink){ handle, tally };
}

void kp_aggregator_refine(const struct kp_aggregator *tally, struct kp_system_stats *load)
{
	static const uint64_t never_sampled[KP_CPU_STATE_COUNT];
	KP_EACH(cpu, &load->cpus)
		kp_cpu_stats_refine(cpu, kp_idmap_find(tally->cpu_time, cpu->cpu) ?: never_sampled);
}

static bool add_idle(struct kp_profile *profile)
{
	struct kp_resolved_sample idle = enter_idle(&profile->catalog);
	struct kp_bin bin = {
		.key = { .site = (uint32_t)profile->sites.count,
			 .callers = KP_NONE,
			 .process = idle.process,
			 .thread = idle.thread,
			 .cgroup = KP_NONE,
			 .driver = KP_NONE,
			 .context = KP_CONTEXT_IDLE },
	};
	for (size_t i = 0; i < profile->event_count; i++) {
		struct kp_rate rate = profile->events[i].rate;
		if (profile->events[i].kind != KP_EVENT_CPU_TIME)
			continue;
		uint64_t period = rate.period ?: KP_SECOND / rate.frequency;
		KP_EACH(cpu, &profile->system.cpus) {
			bin.key.event = (uint8_t)i;
			bin.key.cpu = (uint16_t)cpu->cpu;
			bin.value.hits = (cpu->time[KP_CPU_IDLE] + period / 2) / period;
			bin.value.weight = bin.value.hits * period;
			if (bin.value.hits && !kp_vec_push(&profile->bins, bin))
				return false;
		}
	}
	return idle.site.module != KP_NONE && kp_vec_push(&profile->sites, idle.site);
}

int kp_aggregator_finish(struct kp_aggregator *tally, struct kp_profile *profile,
			 struct kp_error *err)
{
	profile->coverage.least_detail = tally->bins.least_detail;
	if (!kp_bins_take(&tally->bins, &profile->bins))
		return kp_no_memory(err);
	kp_stacks_take(&tally->bins.stacks, &profile->sites, &profile->frames);
	return tally->counts_idle || add_idle(profile) ? 0 : kp_no_memory(err);
}
