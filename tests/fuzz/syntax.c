/* syntax.c - fuzz event lists and option values, with the PMUs in pmus/ and one tracepoint. */
#include "base/parse.h"
#include "capture/events/pfm.h"
#include "capture/events/pmu.h"
#include "capture/events/tracepoint.h"
#include "fuzz.h"
#include "report/query/keys.h"

#define TRACEPOINT "sched:sched_switch"

MOCK(kp_pmus_read, bool)(const char *devices, kp_pmu_set *pmus)
{
	(void)devices;
	return __real_kp_pmus_read(FUZZ_SOURCE "/pmus", pmus);
}

MOCK(kp_pmu_list, void)(const char *devices, struct kp_known_events *known)
{
	(void)devices;
	__real_kp_pmu_list(FUZZ_SOURCE "/pmus", known);
}

MOCK(kp_tracepoint_directory, int)(struct kp_error *err)
{
	return kp_fail(err, EACCES, "tracefs cannot be read");
}

MOCK(kp_tracepoint_encode, bool)(const char *name, struct perf_event_attr *attr)
{
	if (strcmp(name, TRACEPOINT) != 0)
		return false;
	attr->type = PERF_TYPE_TRACEPOINT;
	return true;
}

MOCK(kp_tracepoint_list, void)(struct kp_known_events *known)
{
	kp_known_events_add(known, "A tracepoint", TRACEPOINT);
}

/* These three search long lists, and would take most of the time if they always ran. */
MOCK(kp_known_events_nearest, const char *)
(const struct kp_known_events *known, const char *typed)
{
	return digest(typed, strlen(typed)) % 64 ? NULL
						 : __real_kp_known_events_nearest(known, typed);
}

MOCK(kp_pfm_list, void)(struct kp_known_events *known)
{
	(void)known;
}

MOCK(kp_pfm_other_model, const char *)(const char *name)
{
	return strstr(name, "::") ? __real_kp_pfm_other_model(name) : NULL;
}

static void try_events(const char *text)
{
	static struct kp_event events[KP_MAX_EVENTS];
	size_t count = 0;
	struct kp_error err = { 0 };
	insist(kp_events_add(events, &count, text, &err) ? *err.text != '\0' : count > 0);
	for (size_t i = 0; i < count; i++) {
		insist(*events[i].name);
		kp_event_bare(events[i].name);
		kp_event_period(&events[i], (struct kp_rate){ 0 });
		kp_event_scope(&events[i]);
	}
}

static void try_values(const char *text)
{
	struct kp_error err;
	uint64_t value;
	insist(kp_parse_number(text, 3, 1000, &value, &err) || (value >= 3 && value <= 1000));
	kp_parse_duration(text, &value, &err);
	kp_parse_size(text, &value, &err);
	kp_parse_address(text, &value, &err);
	kp_cpuset_parse(&(struct kp_cpuset){ 0 }, text, &err);
	kp_grouping_add(&(struct kp_grouping){ 0 }, text, &err);

	struct kp_zoom zoom;
	if (kp_zoom_init(&zoom, text, &err) == 0) {
		kp_zoom_has_module(&zoom, &(struct kp_module){ .name = text, .path = text });
		kp_zoom_deinit(&zoom);
	}
}

FUZZ(in)
{
	KP_AUTO_FREE char *text = text_of(in);
	try_events(text);
	try_values(text);
}
