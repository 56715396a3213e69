#include "capture/usable_events.h"

#include <fnmatch.h>

#include "base/text.h"
#include "capture/events/encode.h"
#include "capture/events/pmu.h"
#include "capture/events/try_open.h"
#include "capture/sampler/plan.h"

static bool matches(const char *pattern, const char *name)
{
	return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
				       : strcasestr(name, pattern) != NULL;
}

struct trials {
	struct kp_access access;
	struct kp_event_parser parser;
	/* Whether an uncore PMU can sample does not depend on the event, and a server has tens of
	 * thousands of such events. This is the start of the names of the last PMU that could not.
	 */
	char refused[KP_EVENT_NAME_SIZE];
};

static void trials_deinit(struct trials *trials)
{
	kp_event_parser_deinit(&trials->parser);
}

static bool try_name(struct kp_usable_events *usable, struct trials *trials, const char *name)
{
	struct kp_event event;
	struct kp_error ignored;
	if ((*trials->refused && kp_starts_with(name, trials->refused)) ||
	    kp_event_parse_with(&event, &trials->parser, name, &ignored))
		return false;
	if (kp_event_is_probe(&event))
		return kp_uprobes_try(&ignored) == 0;
	struct perf_event_attr attr = kp_plan_trial_attr(&event, &trials->access);
	bool works = kp_event_try(&event, &attr, &trials->access) == 0;
	usable->lacks_counters |= kp_event_needs_counter(&event) && !works;
	if (!works && kp_event_is_uncore(&event))
		snprintf(trials->refused, sizeof trials->refused, "%.*s",
			 (int)strcspn(name, ":/") + 1, name);
	return works;
}

int kp_usable_events_init(struct kp_usable_events *usable, const char *pattern, bool all,
			  struct kp_error *err)
{
	*usable = (struct kp_usable_events){ 0 };
	struct kp_known_events *known = &usable->known;
	KP_AUTO(trials_deinit)
	struct trials trials = { .parser = { KP_PMU_DEVICES, .quick = true } };
	bool may_sample = kp_access_detect(&trials.access, err) == 0;
	if ((!may_sample && !all) || kp_event_list_known(known, KP_PMU_DEVICES, err))
		return -1;

	/* Closing a tracepoint makes the kernel wait for every CPU, and there are thousands. They
	 * come last in the list, and once a tracepoint works, the rest are assumed to work. */
	bool rest_work = false;
	KP_EACH(entry, &known->list) {
		if (!entry->description || (pattern && !matches(pattern, entry->name)))
			continue;
		bool works = rest_work || (may_sample && try_name(usable, &trials, entry->name));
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
