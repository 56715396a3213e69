#include "session/import/perf_data.h"

#include "base/file.h"
#include "base/macros.h"
#include "session/sample/aggregate.h"
#include "session/sample/pipeline.h"

#define OTHER_EVENTS "[other events]"

struct import {
	struct kp_profile *profile;
	struct kp_recording recording;
	struct kp_recorded_files files;
	struct kp_target whole_system;
	struct kp_machine *machine;
	struct kp_aggregator aggregator;
	struct kp_pipeline pipeline;

	/* A profile holds fewer events than a recording may. A slot is an event of the profile. */
	KP_VEC(uint32_t) slots;            /* of each recorded event; KP_NONE until assigned */
	size_t first_event[KP_MAX_EVENTS]; /* the first recorded event in each slot */
	bool last_is_shared;
};

static void import_deinit(struct import *import)
{
	kp_vec_deinit(&import->slots);
	kp_aggregator_deinit(&import->aggregator);
	kp_machine_destroy(import->machine);
	kp_recording_deinit(&import->recording);
}

static void assign_slot(struct import *import, size_t event)
{
	size_t *count = &import->profile->event_count;
	if (*count < KP_MAX_EVENTS)
		import->first_event[(*count)++] = event;
	else
		import->last_is_shared = true;
	import->slots.items[event] = (uint32_t)*count - 1;
}

/* Takes in the events that the recording has declared since the last call. If all fit, they keep
 * their order; if not, each gets a slot at its first sample. */
static int add_new_events(struct import *import, struct kp_error *err)
{
	const struct kp_recording *recording = &import->recording;
	bool had_stacks = import->profile->has_stacks;
	for (size_t i = import->slots.count; i < recording->events.count; i++) {
		const struct kp_recorded_event *event = &recording->events.items[i];
		if (!kp_vec_push(&import->slots, KP_NONE))
			return kp_no_memory(err);
		if (kp_recorded_event_is_dummy(event))
			continue;
		if (recording->events.count <= KP_MAX_EVENTS)
			assign_slot(import, i);
		import->profile->has_stacks |=
			(event->attr.sample_type &
			 (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) != 0;
	}
	return import->profile->has_stacks && !had_stacks
		       ? kp_machine_enable_callchains(import->machine, import->files.search->paths,
						      err)
		       : 0;
}

static int handle_record(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct import *import = context;
	if (record->kind != KP_RECORD_SAMPLE)
		return kp_machine_apply(import->machine, record, err);
	if (record->event >= import->slots.count && add_new_events(import, err))
		return -1;
	if (import->slots.items[record->event] == KP_NONE)
		assign_slot(import, record->event);
	return kp_pipeline_sample(&import->pipeline, record, import->slots.items[record->event],
				  err);
}

static bool describe_events(struct import *import)
{
	const struct kp_recording *recording = &import->recording;
	struct kp_profile *profile = import->profile;
	for (size_t slot = 0; slot < profile->event_count; slot++) {
		const struct perf_event_attr *attr =
			&recording->events.items[import->first_event[slot]].attr;
		bool shared = import->last_is_shared && slot == KP_MAX_EVENTS - 1;
		const char *name =
			shared ? OTHER_EVENTS
			       : kp_recording_name_event(recording, import->first_event[slot]);
		struct kp_profile_event *event = &profile->events[slot];
		*event = (struct kp_profile_event){
			.name = name ? kp_intern(profile->catalog.strings, name) : NULL,
			.rate.frequency = attr->freq ? attr->sample_freq : 0,
			.rate.period = attr->freq ? 0 : attr->sample_period,
			.kind = !shared && kp_attr_is_clock(attr) ? KP_EVENT_CPU_TIME
								  : KP_EVENT_COUNTER,
			.scope = kp_recording_event_scope(recording, import->first_event[slot]),
		};
		if (!event->name)
			return false;
		/* A group member has no rate of its own: it is read at its leader's rate. */
		if (!attr->sample_period)
			event->rate = slot ? event[-1].rate : (struct kp_rate){ .period = 1 };
	}
	for (size_t i = 0; i < recording->events.count; i++) {
		const struct kp_recorded_event *recorded = &recording->events.items[i];
		uint32_t slot = import->slots.items[i];
		if (slot == KP_NONE)
			continue;
		profile->events[slot].lost += recorded->lost;
		profile->events[slot].throttles += recorded->throttles;
		profile->events[slot].throttled += recorded->throttled;
	}
	return true;
}

static bool describe_run(const struct kp_recording *recording, const char *name,
			 struct kp_profile *profile)
{
	struct kp_strings *strings = profile->catalog.strings;
	struct kp_run *run = &profile->run;
	*run = (struct kp_run){
		.host = kp_intern(strings, recording->host ?: ""),
		.kernel = kp_intern(strings, recording->release ?: ""),
		.machine = kp_intern(strings, recording->arch ?: ""),
		.cpu_count = recording->cpu_count,
		.command_line = kp_intern(strings, recording->command_line ?: ""),
		.target = kp_internf(strings, "perf's recording in %s", kp_base_name(name)),
		.started = recording->clock_offset
				   ? recording->clock_offset + recording->first_sample
				   : 0,
		.duration = recording->last_sample - recording->first_sample,
		.imported = true,
	};
	return run->host && run->kernel && run->machine && run->command_line && run->target;
}

static bool copy_warnings(struct import *import)
{
	struct kp_recording *recording = &import->recording;
	struct kp_profile *profile = import->profile;
	bool ok = !recording->has_auxtrace ||
		  kp_recording_warn(recording, "The recording's processor trace was skipped; "
					       "perf inject --itrace turns one into samples");
	bool has_lbr = false;
	KP_EACH(event, &recording->events)
		has_lbr |= event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
			   event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
	if (ok && has_lbr)
		ok = kp_recording_warn(recording, "The callers in the processor's branch records, "
						  "from --call-graph lbr, were skipped");
	if (ok && import->last_is_shared)
		ok = kp_recording_warn(
			recording,
			"More than %d events have samples, so the last to have any are "
			"counted together as " OTHER_EVENTS,
			KP_MAX_EVENTS);
	KP_EACH(warning, &recording->warnings)
		ok = ok && kp_profile_warn(profile, "%s", *warning);
	return ok;
}

int kp_import_perfdata(struct kp_input input, const struct kp_symbolize_options *options,
		       size_t bin_memory, struct kp_profile *profile, struct kp_error *err)
{
	KP_AUTO(import_deinit) struct import import = { .profile = profile };
	import.files = (struct kp_recorded_files){ &import.recording, options->search,
						   options->extras.aliases };
	if (!kp_recording_init(&import.recording))
		return kp_no_memory(err);
	import.machine =
		kp_machine_create_recorded(&import.whole_system, &import.files, &profile->catalog);
	if (!import.machine || !kp_aggregator_init(&import.aggregator, bin_memory) ||
	    !kp_aggregator_keep_idle(&import.aggregator, &profile->catalog))
		return kp_no_memory(err);

	import.pipeline.machine = import.machine;
	import.pipeline.consumers[0] = kp_aggregator_consumer(&import.aggregator);
	if (kp_perfdata_read(input, &import.recording,
			     (struct kp_record_sink){ handle_record, &import }, err) ||
	    add_new_events(&import, err))
		return -1;
	if (!profile->event_count)
		assign_slot(&import, 0);
	if (!describe_run(&import.recording, input.name, profile) || !describe_events(&import) ||
	    !copy_warnings(&import))
		return kp_no_memory(err);
	return kp_aggregator_finish(&import.aggregator, profile, err)
		       ?: kp_symbolize(profile, import.machine, options, err);
}
