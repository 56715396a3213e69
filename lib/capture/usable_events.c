#include "capture/usable_events.h"

#include <fnmatch.h>

#include "capture/events/encode.h"
#include "capture/events/pmu.h"
#include "capture/events/try_open.h"
#include "capture/sampler/plan.h"

static bool matches(const char *pattern, const char *name)
{
	return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
				       : strcasestr(name, pattern) != NULL;
}

static bool try_name(struct kp_usable_events *usable, const struct kp_access *access,
		     const char *name)
{
	struct kp_event event;
	struct kp_error ignored;
	if (kp_event_parse(&event, name, &ignored))
		return false;
	if (kp_event_is_probe(&event))
		return kp_uprobes_try(&ignored) == 0;
	struct perf_event_attr attr = kp_plan_trial_attr(&event, access);
	bool works = kp_event_try(&event, &attr, access) == 0;
	usable->lacks_counters |= kp_event_needs_counter(&event) && !works;
	return works;
}

int kp_usable_events_init(struct kp_usable_events *usable, const char *pattern, bool all,
			  struct kp_error *err)
{
	*usable = (struct kp_usable_events){ 0 };
	struct kp_known_events *known = &usable->known;
	struct kp_access access = { 0 };
	bool may_sample = kp_access_detect(&access, err) == 0;
	if ((!may_sample && !all) || kp_event_list_known(known, KP_PMU_DEVICES, err))
		return -1;

	/* Closing a tracepoint makes the kernel wait for every CPU, and there are thousands. They
	 * come last in the list, and once a tracepoint works, the rest are assumed to work. */
	bool rest_work = false;
	KP_EACH(entry, &known->list) {
		if (!entry->description || (pattern && !matches(pattern, entry->name)))
			continue;
		bool works = rest_work || (may_sample && try_name(usable, &access, entry->name));
		rest_work = works && entry >= known->list.items + known->first_tracepoint;
		++*(works ? &usable->available : &usable->unavailable);
		struct kp_event_status status = { entry->name, entry->description, works };
		if ((works || all) && !kp_vec_push(&usable->events, status))
			return kp_no_memory(err);
	}
	return 0;
}

void kp_usable_events_deinit(struct kp_usable_events *usable)
{
	kp_vec_deinit(&usable->events);
	kp_known_events_deinit(&usable->known);
}
