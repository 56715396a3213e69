#include "profile/data/event_scope.h"

#include "base/text.h"
#include "capture/events/pmu.h"

static bool has_other_core_pmu(const struct kp_profile *profile, const char *pmu)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		struct kp_bare_event other = kp_event_bare(profile->events[i].name);
		if (kp_is_core_pmu_name(other.pmu) && strcmp(other.pmu, pmu) != 0)
			return true;
	}
	return false;
}

bool kp_is_on_all_cores(const struct kp_profile *profile, size_t event)
{
	uint32_t cpus = profile->events[event].scope.cpu_count;
	if (cpus)
		return cpus >= (profile->run.cpu_count ?: KP_ALL_CPUS);
	struct kp_bare_event bare = kp_event_bare(profile->events[event].name);
	if (!kp_is_core_pmu_name(bare.pmu) || strcmp(bare.pmu, "cpu") == 0)
		return true;
	/* The name of an Arm PMU does not say whether the CPU has another. A live run would have
	 * noted the event's CPUs if it had. */
	return !kp_starts_with(bare.pmu, "cpu_") && !profile->run.imported &&
	       !has_other_core_pmu(profile, bare.pmu);
}

static bool on_same_cores(const struct kp_profile *profile, size_t a, size_t b)
{
	const struct kp_profile_event *first = &profile->events[a];
	const struct kp_profile_event *second = &profile->events[b];
	if (kp_is_on_all_cores(profile, a) || kp_is_on_all_cores(profile, b))
		return kp_is_on_all_cores(profile, a) && kp_is_on_all_cores(profile, b);
	if (first->scope.cpu_count && second->scope.cpu_count)
		return first->scope.first_cpu == second->scope.first_cpu &&
		       first->scope.cpu_count == second->scope.cpu_count;
	return strcmp(kp_event_bare(first->name).pmu, kp_event_bare(second->name).pmu) == 0;
}

static bool in_same_modes_and_runs(const struct kp_profile *profile, size_t a, size_t b)
{
	const struct kp_event_scope *first = &profile->events[a].scope;
	const struct kp_event_scope *second = &profile->events[b].scope;
	return first->no_user_mode == second->no_user_mode &&
	       first->no_kernel_mode == second->no_kernel_mode && first->runs == second->runs;
}

bool kp_is_same_on_other_cores(const struct kp_profile *profile, size_t a, size_t b)
{
	if (kp_is_on_all_cores(profile, a) || kp_is_on_all_cores(profile, b) ||
	    on_same_cores(profile, a, b) || !in_same_modes_and_runs(profile, a, b))
		return false;
	struct kp_bare_event first = kp_event_bare(profile->events[a].name);
	return *first.name && strcmp(first.name, kp_event_bare(profile->events[b].name).name) == 0;
}

static bool has_cores_of(const struct kp_profile *profile, kp_event_set set, size_t event)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		if (kp_event_set_has(set, i) && on_same_cores(profile, i, event))
			return true;
	}
	return false;
}

uint64_t kp_cpus_covered(const struct kp_profile *profile, size_t event)
{
	kp_event_set parts = UINT32_C(1) << event;
	uint64_t cpus = profile->events[event].scope.cpu_count;
	for (size_t i = 0; cpus && i < profile->event_count; i++) {
		if (kp_is_same_on_other_cores(profile, event, i) &&
		    !has_cores_of(profile, parts, i)) {
			parts |= UINT32_C(1) << i;
			cpus += profile->events[i].scope.cpu_count;
		}
	}
	return cpus;
}

kp_event_set kp_match_scope(const struct kp_profile *profile, size_t event, kp_event_set candidates)
{
	kp_event_set parts = 0;
	uint64_t cpus = 0;
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!kp_event_set_has(candidates, i) || !in_same_modes_and_runs(profile, event, i))
			continue;
		if (on_same_cores(profile, event, i))
			return UINT32_C(1) << i;
		if (!has_cores_of(profile, parts, i)) {
			parts |= UINT32_C(1) << i;
			cpus += profile->events[i].scope.cpu_count;
		}
	}
	/* Names alone cannot show that no kind of core is missing. */
	return cpus && cpus == profile->run.cpu_count && kp_is_on_all_cores(profile, event) ? parts
											    : 0;
}
