#include "report/summary_json.h"

#include "report/text/system_stats.h"

static struct json_object *summarise_event(const struct kp_view *view, size_t index)
{
	const struct kp_profile_event *event = &view->profile->events[index];
	struct kp_json json = kp_json_object();
	kp_json_add_text(&json, "event", event->name);
	kp_json_add_count(&json, event->rate.frequency ? "frequency" : "period",
			  event->rate.frequency ?: event->rate.period);
	kp_json_add_count(&json, "hits", view->totals[index].hits);
	kp_json_add_count(&json, "count", view->totals[index].weight);
	if (event->kind == KP_EVENT_ALLOC)
		kp_json_add_count(&json, "bytes", view->totals[index].bytes);
	kp_json_add_count(&json, "lost", event->lost);
	kp_json_add_ms(&json, "throttled_ms", event->throttled);
	kp_json_add(&json, "running_percent", kp_json_decimal(100 * (1 - event->multiplexed)));
	return json.value;
}

struct json_object *kp_summarise_notes(const struct kp_notes *notes)
{
	struct kp_json json = { notes->failed ? NULL : json_object_new_array() };
	KP_EACH(note, &notes->list)
		kp_json_add_text(&json, NULL, note->text);
	return json.value;
}

struct kp_json kp_summarise_run(const struct kp_run *run)
{
	struct kp_json json = kp_json_object();
	kp_json_add_text(&json, "host", run->host);
	kp_json_add_text(&json, "kernel", run->kernel);
	kp_json_add_text(&json, "machine", run->machine);
	kp_json_add_count(&json, "cpu_count", run->cpu_count);
	kp_json_add_text(&json, "command_line", run->command_line);
	kp_json_add_text(&json, "target", run->target);
	kp_json_add_text(&json, "started", kp_format_date(run->started).text);
	kp_json_add_ms(&json, "duration_ms", run->duration);
	return json;
}

static struct json_object *summarise_cpu(const struct kp_cpu_stats *cpu, bool numbered)
{
	struct kp_json json = kp_json_object();
	if (numbered)
		kp_json_add_count(&json, "cpu", cpu->cpu);
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		kp_json_add(&json, kp_cpu_state_names[state].member,
			    kp_json_decimal(kp_cpu_state_percent(cpu, state)));
	kp_json_add_count(&json, "interrupts", cpu->interrupts);
	return json.value;
}

static struct json_object *summarise_sources(const struct kp_system_stats *stats)
{
	struct kp_json sources = kp_json_array();
	KP_EACH(source, &stats->sources) {
		struct kp_json json = kp_json_object();
		kp_json_add_text(&json, "device", source->device);
		kp_json_add_count(&json, "interrupts", source->count);
		kp_json_add(&sources, NULL, json.value);
	}
	return sources.value;
}

static void add_system_stats(const struct kp_profile *profile, struct kp_json *summary)
{
	if (profile->run.imported)
		return;
	struct kp_json cpus = kp_json_array();
	KP_EACH(cpu, &profile->system.cpus)
		kp_json_add(&cpus, NULL, summarise_cpu(cpu, true));
	kp_json_add(summary, "cpus", cpus.value);
	struct kp_cpu_stats total = kp_system_stats_total(&profile->system);
	kp_json_add(summary, "cpu_total", summarise_cpu(&total, false));
	kp_json_add(summary, "interrupt_sources", summarise_sources(&profile->system));

	for (size_t i = 0; i < KP_STAT_COUNT; i++)
		kp_json_add(
			summary, kp_counter_names[i].member,
			json_object_new_int64(profile->system.counters[kp_counter_names[i].index]));
}

static struct json_object *summarise_throttling(const struct kp_view *view)
{
	KP_AUTO_VEC kp_cgroup_list throttled = { 0 };
	if (!kp_list_throttled(view, &throttled))
		return NULL;
	struct kp_json list = kp_json_array();
	KP_EACH(cgroup, &throttled) {
		const struct kp_throttling *throttling = &cgroup->throttling;
		struct kp_json json = kp_json_object();
		kp_json_add_text(&json, "cgroup", throttling->cgroup);
		kp_json_add_ms(&json, "quota_ms", throttling->quota);
		kp_json_add_ms(&json, "period_ms", throttling->period);
		kp_json_add_count(&json, "periods", throttling->periods);
		kp_json_add_count(&json, "throttled_periods", throttling->throttled_periods);
		kp_json_add_ms(&json, "throttled_ms", throttling->time);
		kp_json_add(&list, NULL, json.value);
	}
	return list.value;
}

static struct json_object *summarise_runs(const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	KP_AUTO_FREE uint64_t *hits = calloc(profile->parts.count, sizeof *hits);
	if (!hits)
		return NULL;
	KP_EACH(bin, &profile->bins) {
		if (kp_view_has_bin(view, bin) && bin->key.run < profile->parts.count)
			hits[bin->key.run] += bin->value.hits;
	}
	struct kp_json runs = kp_json_array();
	for (size_t i = 0; i < profile->parts.count; i++) {
		struct kp_json json = kp_summarise_run(&profile->parts.items[i]);
		kp_json_add_count(&json, "hits", hits[i]);
		kp_json_add(&runs, NULL, json.value);
	}
	return runs.value;
}

struct json_object *kp_summary(const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	struct kp_json events = kp_json_array();
	uint64_t hits = 0;
	for (size_t i = 0; i < profile->event_count; i++) {
		kp_json_add(&events, NULL, summarise_event(view, i));
		hits += view->totals[i].hits;
	}

	struct kp_json json = kp_summarise_run(&profile->run);
	kp_json_add_count(&json, "hits", hits);
	kp_json_add_count(&json, "lost", kp_profile_lost(profile));
	kp_json_add_ms(&json, "unsampled_ms", profile->coverage.unsampled);
	kp_json_add_ms(&json, "recovered_ms", profile->coverage.recovered);
	kp_json_add(&json, "throttled_cgroups", summarise_throttling(view));
	if (profile->has_stacks)
		kp_json_add_count(&json, "cut_stacks", kp_count_truncations(view).total.hits);
	if (kp_profile_probe_count(profile)) {
		const struct kp_probe_stats *stats = &profile->probe_stats;
		kp_json_add_count(&json, "late_threads", stats->late_threads);
		kp_json_add_ms(&json, "overhead_ms", stats->overhead + stats->stopped);
	}
	kp_json_add(&json, "events", events.value);
	if (profile->parts.count)
		kp_json_add(&json, "runs", summarise_runs(view));
	add_system_stats(profile, &json);
	kp_json_add_text(&json, "sampler", profile->coverage.sampler);
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(view);
	kp_json_add(&json, "notes", kp_summarise_notes(&notes));
	return json.value;
}
