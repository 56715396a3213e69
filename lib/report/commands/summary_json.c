#include "report/commands/summary_json.h"

#include "base/clock.h"
#include "report/text/merged_runs.h"
#include "report/text/system_stats.h"

static struct json_object *summarise_event(const struct kp_view *view, size_t index)
{
	const struct kp_profile_event *event = &view->profile->events[index];
	struct kp_json json = kp_json_object();
	kp_json_add(&json, "event", kp_json_text(event->name));
	kp_json_add(&json, event->rate.frequency ? "frequency" : "period",
		    json_object_new_uint64(event->rate.frequency ?: event->rate.period));
	kp_json_add(&json, "hits", json_object_new_uint64(view->totals[index].hits));
	kp_json_add(&json, "count", json_object_new_uint64(view->totals[index].weight));
	if (view->profile->events[index].kind == KP_EVENT_ALLOC)
		kp_json_add(&json, "bytes", json_object_new_uint64(view->totals[index].bytes));
	kp_json_add(&json, "lost", json_object_new_uint64(event->lost));
	kp_json_add(&json, "throttled_ms", kp_json_decimal(kp_milliseconds(event->throttled)));
	kp_json_add(&json, "running_percent", kp_json_decimal(100 * (1 - event->multiplexed)));
	return json.value;
}

struct json_object *kp_summarise_notes(const struct kp_notes *notes)
{
	struct kp_json json = kp_json_array();
	KP_EACH(note, &notes->list)
		kp_json_add(&json, NULL, kp_json_text(note->text));
	return json.value;
}

static struct json_object *summarise_notes(const struct kp_view *view)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes;
	struct kp_error ignored;
	return kp_notes_init(&notes, view, &ignored) ? NULL : kp_summarise_notes(&notes);
}

struct kp_json kp_summarise_run(const struct kp_run *run)
{
	struct kp_json json = kp_json_object();
	kp_json_add(&json, "host", kp_json_text(run->host));
	kp_json_add(&json, "kernel", kp_json_text(run->kernel));
	kp_json_add(&json, "machine", kp_json_text(run->machine));
	kp_json_add(&json, "cpu_count", json_object_new_uint64(run->cpu_count));
	kp_json_add(&json, "command_line", kp_json_text(run->command_line));
	kp_json_add(&json, "target", kp_json_text(run->target));
	kp_json_add(&json, "started", kp_json_text(kp_format_date(run->started).text));
	kp_json_add(&json, "duration_ms", kp_json_decimal(kp_milliseconds(run->duration)));
	return json;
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
	kp_json_add(&json, "hits", json_object_new_uint64(hits));
	kp_json_add(&json, "lost", json_object_new_uint64(kp_profile_lost(profile)));
	kp_json_add(&json, "unsampled_ms",
		    kp_json_decimal(kp_milliseconds(profile->coverage.unsampled)));
	if (profile->has_stacks)
		kp_json_add(&json, "cut_stacks",
			    json_object_new_uint64(kp_count_truncations(view).total));
	if (kp_profile_probe_count(profile)) {
		const struct kp_probe_stats *probing = &profile->probe_stats;
		kp_json_add(&json, "late_threads", json_object_new_uint64(probing->late_threads));
		kp_json_add(&json, "overhead_ms",
			    kp_json_decimal(kp_milliseconds(probing->overhead + probing->stopped)));
	}
	kp_json_add(&json, "events", events.value);
	if (profile->parts.count)
		kp_json_add(&json, "runs", kp_summarise_runs(view));
	kp_summarise_system_stats(profile, &json);
	kp_json_add(&json, "sampler", kp_json_text(profile->coverage.sampler));
	kp_json_add(&json, "notes", summarise_notes(view));
	return json.value;
}
