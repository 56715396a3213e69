#include "profile/transform/merge_metadata.h"

#include "base/macros.h"
#include "profile/data/event_scope.h"

static bool add_run(struct kp_profile *sum, struct kp_run run)
{
	struct kp_strings *strings = sum->catalog.strings;
	return kp_reintern(strings, &run.host) && kp_reintern(strings, &run.kernel) &&
	       kp_reintern(strings, &run.machine) && kp_reintern(strings, &run.command_line) &&
	       kp_reintern(strings, &run.target) && kp_vec_push(&sum->parts, run);
}

/* `share` is the duration of the event's run, as a fraction of all runs so far. */
static bool add_totals(struct kp_profile *sum, struct kp_profile_event *entry,
		       const struct kp_profile_event *event, double share)
{
	entry->lost += event->lost;
	entry->throttles += event->throttles;
	entry->throttled += event->throttled;
	entry->multiplexed =
		KP_MIN(entry->multiplexed + share * (event->multiplexed - entry->multiplexed), 1.0);
	return (entry->rate.frequency == event->rate.frequency &&
		entry->rate.period == event->rate.period) ||
	       kp_profile_warn(
		       sum,
		       "The runs sampled %s at different rates, of which the first is shown; "
		       "shares allow for that, and counts of hits do not",
		       entry->name);
}

static int add_event(struct kp_profile *sum, struct kp_profile_event event, double share,
		     uint8_t *index, struct kp_error *err)
{
	if (!kp_reintern(sum->catalog.strings, &event.name))
		return kp_no_memory(err);
	if (kp_find_event(sum, event.name, index))
		return add_totals(sum, &sum->events[*index], &event, share) ? 0 : kp_no_memory(err);
	if (sum->event_count == KP_MAX_EVENTS)
		return kp_fail(err, 0, "the profiles have more than %d events between them",
			       KP_MAX_EVENTS);
	*index = (uint8_t)sum->event_count++;
	sum->events[*index] = event;
	return 0;
}

/* The machines of other runs may have more CPUs, so "all" must not be a number. */
static struct kp_profile_event event_to_merge(const struct kp_profile *profile, size_t index)
{
	struct kp_profile_event event = profile->events[index];
	if (kp_is_on_all_cores(profile, index)) {
		event.scope.first_cpu = 0;
		event.scope.cpu_count = KP_ALL_CPUS;
	}
	return event;
}

/* Which runs sampled an event of the sum, up to and including the profile that is being added. */
struct run_history {
	uint64_t before, now; /* 0 if the event is absent, else its scope's `runs` + 1 */
	/* These are 0 unless the event's scope in the added profile differs from that in the sum.
	 */
	uint64_t other_modes, other_cpus;
};

static uint64_t modes_of(struct kp_event_scope scope)
{
	return 1U + scope.no_user_mode + 2U * scope.no_kernel_mode;
}

static uint64_t cpus_of(struct kp_event_scope scope)
{
	return (uint64_t)~scope.first_cpu << 32 | scope.cpu_count;
}

/* Gives two events the same `runs` only if every run sampled both or neither, and alike. The first
 * `old_count` events were in the sum before; events[] maps those of the profile to the sum. */
static void number_runs(struct kp_profile *sum, size_t old_count, const struct kp_profile *profile,
			const uint8_t *events)
{
	struct run_history histories[KP_MAX_EVENTS] = { 0 };
	for (size_t i = 0; i < old_count; i++)
		histories[i].before = (uint64_t)sum->events[i].scope.runs + 1;
	for (size_t i = 0; i < profile->event_count; i++) {
		struct kp_event_scope added = event_to_merge(profile, i).scope;
		struct kp_event_scope kept = sum->events[events[i]].scope;
		struct run_history *history = &histories[events[i]];
		history->now = (uint64_t)added.runs + 1;
		history->other_modes = modes_of(added) == modes_of(kept) ? 0 : modes_of(added);
		history->other_cpus = cpus_of(added) == cpus_of(kept) ? 0 : cpus_of(added);
	}
	for (size_t i = 0; i < sum->event_count; i++) {
		uint32_t first = 0;
		while (memcmp(&histories[first], &histories[i], sizeof *histories) != 0)
			first++;
		sum->events[i].scope.runs = first;
	}
}

static bool warn_of_missing_events(struct kp_profile *sum, const struct kp_profile *profile,
				   const struct kp_profile *others)
{
	bool ok = true;
	uint8_t ignored;
	for (size_t i = 0; i < profile->event_count; i++) {
		const char *name = profile->events[i].name;
		if (others->event_count && !kp_find_event(others, name, &ignored))
			ok = ok &&
			     kp_profile_warn(
				     sum,
				     "Only some of the runs sampled %s, but its rates are over "
				     "them all. It has ratios only to events of the same runs",
				     name);
	}
	return ok;
}

static bool add_coverage(struct kp_profile *sum, const struct kp_coverage *part)
{
	struct kp_coverage *coverage = &sum->coverage;
	coverage->kernel_mode_denied |= part->kernel_mode_denied;
	coverage->per_task |= part->per_task;
	coverage->others_denied |= part->others_denied;
	coverage->unsampled += part->unsampled;
	coverage->sampled += part->sampled;
	coverage->recovered += part->recovered;
	coverage->denied_pid = coverage->denied_pid ?: part->denied_pid;
	coverage->children = KP_MAX(coverage->children, part->children);
	coverage->stack_size = KP_MAX(coverage->stack_size, part->stack_size);
	coverage->lost_of_others += part->lost_of_others;
	coverage->kept_up = part->kept_up && (!sum->parts.count || coverage->kept_up);
	coverage->out_of_descriptors |= part->out_of_descriptors;
	coverage->filtered |= part->filtered;
	coverage->one_mode |= part->one_mode;
	coverage->narrowed |= part->narrowed;
	coverage->left_by_rename |= part->left_by_rename;
	coverage->name_not_found =
		part->name_not_found && (!sum->parts.count || coverage->name_not_found);
	coverage->has_cycles |= part->has_cycles;
	if (!sum->parts.count || part->traced)
		coverage->sampler = part->sampler;
	coverage->traced |= part->traced;
	coverage->resumed_cpus += part->resumed_cpus;
	coverage->least_detail = KP_MAX(coverage->least_detail, part->least_detail);
	coverage->remedy = coverage->remedy ?: part->remedy;
	return kp_reintern(sum->catalog.strings, &coverage->remedy) &&
	       kp_reintern(sum->catalog.strings, &coverage->sampler);
}

int kp_merge_metadata(struct kp_profile *sum, const struct kp_profile *profile, uint8_t *events,
		      struct kp_error *err)
{
	if (!warn_of_missing_events(sum, sum, profile) ||
	    !warn_of_missing_events(sum, profile, sum))
		return kp_no_memory(err);
	double time = (double)profile->run.duration;
	double share = time > 0 ? time / (time + (double)sum->run.duration) : 0;
	sum->run.duration += profile->run.duration;
	size_t old_count = sum->event_count;
	for (size_t i = 0; i < profile->event_count; i++) {
		if (add_event(sum, event_to_merge(profile, i), share, &events[i], err))
			return -1;
	}
	number_runs(sum, old_count, profile, events);
	sum->probe_stats.late_processes += profile->probe_stats.late_processes;
	sum->probe_stats.late_threads += profile->probe_stats.late_threads;
	sum->probe_stats.calls += profile->probe_stats.calls;
	sum->probe_stats.overhead += profile->probe_stats.overhead;
	sum->probe_stats.stopped += profile->probe_stats.stopped;
	bool ok = add_coverage(sum, &profile->coverage) &&
		  kp_system_stats_add(&sum->system, &profile->system);
	if (sum->parts.count && sum->has_stacks != profile->has_stacks)
		ok = ok && kp_profile_warn(sum, "Only some of the runs took stacks, so the hits of "
						"the others have no callers");
	sum->has_stacks |= profile->has_stacks;
	sum->has_driver_frames &= profile->has_driver_frames;
	KP_EACH(warning, &profile->warnings)
		ok = ok && kp_profile_warn(sum, "%s", *warning);
	KP_EACH(part, &profile->parts)
		ok = ok && add_run(sum, *part);
	return ok && (profile->parts.count || add_run(sum, profile->run)) ? 0 : kp_no_memory(err);
}

/* Both strings are interned in one pool. */
static const char *common(const char *a, const char *b, const char *otherwise)
{
	return a == b ? a : otherwise;
}

bool kp_merge_metadata_finish(struct kp_profile *sum)
{
	const char *none = kp_intern(sum->catalog.strings, "");
	const char *several = kp_intern(sum->catalog.strings, "several targets");
	struct kp_run *run = &sum->run;
	*run = sum->parts.items[0];
	run->duration = 0;
	KP_EACH(part, &sum->parts) {
		run->host = common(run->host, part->host, none);
		run->kernel = common(run->kernel, part->kernel, none);
		run->machine = common(run->machine, part->machine, none);
		run->command_line = common(run->command_line, part->command_line, none);
		if (run->target != part->target)
			run->target_type = KP_TARGET_UNKNOWN;
		run->target = common(run->target, part->target, several);
		run->cpu_count = KP_MAX(run->cpu_count, part->cpu_count);
		run->started = KP_MIN(run->started ?: part->started, part->started ?: run->started);
		run->duration += part->duration;
		run->imported |= part->imported;
	}
	/* An imported run has no system statistics, and a partial sum would mislead. */
	if (run->imported) {
		kp_system_stats_deinit(&sum->system);
		sum->system = (struct kp_system_stats){ 0 };
	}
	return none && several;
}
