#include "profile/data/series.h"

#include "base/macros.h"

const struct kp_clock kp_clocks[] = {
	{ "realtime", CLOCK_REALTIME },
	{ "monotonic", CLOCK_MONOTONIC },
	{ "boottime", CLOCK_BOOTTIME },
	{ 0 },
};

static bool is_counted_on(const struct kp_sampling *sampling, uint32_t cpu)
{
	bool has = kp_sampling_has_cpu(sampling, cpu);
	for (size_t i = 0; i < sampling->event_count; i++)
		has |= kp_cpuset_has(&sampling->events[i].cpumask, cpu);
	return has;
}

int kp_series_init(struct kp_series *series, const struct kp_sampling *sampling,
		   const struct kp_cpuset *online, struct kp_series_options options,
		   struct kp_error *err)
{
	*series = (struct kp_series){ .options = options, .sampling = sampling };
	if (kp_profile_init(&series->profile, err))
		return -1;
	bool ok = true;
	KP_EACH_CPU(cpu, online) {
		if (options.per_cpu ? is_counted_on(sampling, cpu) : !series->cpus.count)
			ok = ok && kp_vec_push(&series->cpus, cpu);
	}
	for (size_t i = 0; i < kp_series_width(series); i++)
		ok = ok && kp_vec_push(&series->totals, (struct kp_count_delta){ 0 });
	return ok ? 0 : kp_no_memory(err);
}

void kp_series_deinit(struct kp_series *series)
{
	kp_profile_deinit(&series->profile);
	kp_vec_deinit(&series->cpus);
	kp_vec_deinit(&series->ticks);
	kp_vec_deinit(&series->counts);
	kp_vec_deinit(&series->totals);
}

uint64_t kp_series_due(const struct kp_series *series)
{
	uint64_t interval = series->options.interval;
	return interval ? (series->profile.run.duration / interval + 1) * interval : UINT64_MAX;
}

bool kp_series_add(struct kp_series *series, uint64_t elapsed, uint64_t time,
		   const struct kp_count_delta *counts)
{
	uint64_t late = kp_sub_sat(elapsed, kp_series_due(series));
	struct kp_tick tick = { .elapsed = elapsed,
				.time = time,
				.length = elapsed - series->profile.run.duration,
				.missed = late ? late / series->options.interval : 0 };
	size_t width = kp_series_width(series);
	if (!kp_vec_reserve(&series->counts, width) || !kp_vec_push(&series->ticks, tick))
		return false;
	for (size_t i = 0; i < width; i++) {
		series->counts.items[series->counts.count++] = counts[i];
		kp_count_delta_add(&series->totals.items[i], counts[i]);
	}
	series->profile.run.duration = elapsed;
	series->readings++;
	series->missed += tick.missed;
	return true;
}

struct kp_count_delta kp_series_total(const struct kp_series *series, size_t event)
{
	struct kp_count_delta total = { 0 };
	for (size_t i = event; i < series->totals.count; i += series->sampling->event_count)
		kp_count_delta_add(&total, series->totals.items[i]);
	return total;
}
