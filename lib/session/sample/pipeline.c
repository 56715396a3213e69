#include "session/sample/pipeline.h"

#include "base/macros.h"

int kp_pipeline_sample(struct kp_pipeline *pipeline, const struct kp_record *record, uint32_t event,
		       struct kp_error *err)
{
	struct kp_record tick;
	bool moved = false;
	bool is_timer = pipeline->late_ticks && pipeline->late_ticks->event == event;
	if (is_timer && record->sample.mode == KP_MODE_KERNEL) {
		tick = *record;
		record = &tick;
		if (kp_machine_move_from_unlock(pipeline->machine, &tick, &moved, err))
			return -1;
	}

	struct kp_resolved_sample sample;
	if (is_timer && pipeline->drops_user_ticks && record->sample.mode != KP_MODE_KERNEL)
		sample = (struct kp_resolved_sample){ record->time, record->cpu,
						      .value = { 1, record->sample.period, 0 },
						      .context = KP_CONTEXT_USER };
	else if (kp_machine_resolve(pipeline->machine, record, &sample, err))
		return -1;
	sample.event = event;
	sample.irqs_off = moved;
	if (is_timer && !kp_late_ticks_measure(pipeline->late_ticks, record, &sample))
		return kp_no_memory(err);
	int keep = sample.in_target ? kp_probes_filter(pipeline->probes, record, &sample) : 1;
	if (keep <= 0)
		return keep ? kp_no_memory(err) : 0;

	for (size_t i = 0; i < KP_MAX_CONSUMERS && pipeline->consumers[i].consume; i++) {
		if (pipeline->consumers[i].consume(pipeline->consumers[i].context, &sample, err))
			return -1;
	}
	return 0;
}

static int handle_record(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct kp_pipeline *pipeline = context;
	if (record->kind == KP_RECORD_SAMPLE)
		return kp_pipeline_sample(pipeline, record, record->event, err);
	if (pipeline->late_ticks)
		kp_late_ticks_on_record(pipeline->late_ticks, record);
	if (record->kind == KP_RECORD_THROTTLE || record->kind == KP_RECORD_UNTHROTTLE ||
	    record->kind == KP_RECORD_SWITCH)
		return 0;
	if (record->pid)
		pipeline->last_task_change = KP_MAX(pipeline->last_task_change, record->time);
	return kp_machine_apply(pipeline->machine, record, err)
		       ?: kp_probes_on_record(pipeline->probes, record, err);
}

struct kp_record_sink kp_pipeline_sink(struct kp_pipeline *pipeline)
{
	return (struct kp_record_sink){ handle_record, pipeline };
}
