#include "capture/usable_events.h"

#include <fnmatch.h>

#include "capture/events/encode.h"
#include "capture/events/pmu.h"
#include "capture/events/try_open.h"
#include "capture/sampler/plan.h"

struct surveyor {
	struct kp_access access;
	bool may_sample;
	bool tracepoints_work, lacks_counters;
};

static bool matches(const char *pattern, const char *name)
{
	return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
				       : strcasestr(name, pattern) != NULL;
}

static bool try_name(struct surveyor *surveyor, const char *name)
{
	struct kp_event event;
	struct kp_error ignored;
	if (!surveyor->may_sample || kp_event_parse(&event, name, &ignored))
		return false;
	if (kp_event_is_probe(&event))
		return kp_uprobes_try(&ignored) == 0;
	struct perf_event_attr attr = kp_plan_trial_attr(&event, &surveyor->access);
	bool works = kp_event_try(&event, &attr, &surveyor->access) == 0;
	surveyor->lacks_counters |= kp_event_needs_counter(&event) && !works;
	return works;
}

static bool is_available(struct surveyor *surveyor, const struct kp_known_events *glossary,
			 const struct kp_known_event *gloss)
{
	if (gloss < glossary->list.items + glossary->first_tracepoint)
		return try_name(surveyor, gloss->name);
	/* Closing a tracepoint makes the kernel wait for every CPU, and there are thousands, so one
	 * that works stands for the rest. */
	surveyor->tracepoints_work = surveyor->tracepoints_work || try_name(surveyor, gloss->name);
	return surveyor->tracepoints_work;
}

int kp_usable_events_init(struct kp_usable_events *survey, const char *pattern, bool all,
			  struct kp_error *err)
{
	*survey = (struct kp_usable_events){ 0 };
	struct surveyor surveyor = { 0 };
	surveyor.may_sample = kp_access_detect(&surveyor.access, err) == 0;
	if ((!surveyor.may_sample && !all) ||
	    kp_event_list_known(&survey->glossary, KP_PMU_DEVICES, err))
		return -1;

	KP_EACH(gloss, &survey->glossary.list) {
		if (!gloss->description || (pattern && !matches(pattern, gloss->name)))
			continue;
		struct kp_event_status finding = { gloss->name, gloss->description,
						   is_available(&surveyor, &survey->glossary,
								gloss) };
		++*(finding.available ? &survey->available : &survey->unavailable);
		if ((finding.available || all) && !kp_vec_push(&survey->findings, finding))
			return kp_no_memory(err);
	}
	survey->lacks_counters = surveyor.lacks_counters;
	return 0;
}

void kp_usable_events_deinit(struct kp_usable_events *survey)
{
	kp_vec_deinit(&survey->findings);
	kp_known_events_deinit(&survey->glossary);
}
