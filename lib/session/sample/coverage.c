#include "session/sample/coverage.h"

#include "base/clock.h"
#include "base/macros.h"

/* With a longer period, the kernel's tick gives the better picture of a CPU. */
static const uint64_t longest_useful_period = 4 * KP_MILLISECOND;

static uint64_t in_modes(struct kp_cpu_time time, const struct kp_sampling *wanted)
{
	return (wanted->user_mode ? time.user : 0) + (wanted->kernel_mode ? time.kernel : 0);
}

static struct kp_cpu_time machine_busy_time(const struct kp_system_stats *load)
{
	struct kp_cpu_stats total = kp_system_stats_total(load);
	return (struct kp_cpu_time){ total.time[KP_CPU_USER], total.time[KP_CPU_KERNEL] +
								      total.time[KP_CPU_SOFTIRQ] +
								      total.time[KP_CPU_IRQ] };
}

/* An event on a task counts all its CPU time and its children's, in both modes, sampled or not. */
static uint64_t target_cpu_time(const struct kp_coverage_inputs *ledger, uint64_t counted)
{
	const struct kp_request *request = ledger->request;
	const struct kp_target *target = &request->target;
	bool on_all_cpus = !kp_cpuset_count(&request->sampling.cpus);
	struct kp_cpu_time used = ledger->enlister->meter.used;
	/* The events miss other users' processes, and follow children that leave the target. */
	if ((target->names.count || target->cgroup) && on_all_cpus)
		return in_modes(used, &request->sampling);

	/* A set-uid program sheds its events, but its time still shows when it is waited for. */
	if (target->command && request->command->ended && !request->delay && ledger->whole_run)
		used = request->command->cpu_time;
	uint64_t both = used.user + used.kernel;
	double share = both ? (double)in_modes(used, &request->sampling) / (double)both : 1;
	return (uint64_t)(share * (double)(on_all_cpus ? KP_MAX(counted, both) : counted));
}

/* The CPU time of a target that is some processes and their descendants. False if it is not
 * known. That of orphans is counted only if they had hits and are still there. */
static bool family_cpu_time(const struct kp_coverage_inputs *ledger,
			    const struct kp_profile *profile, uint64_t *time)
{
	const struct kp_request *request = ledger->request;
	const struct kp_target *target = &request->target;
	struct kp_cpu_meter *meter = &ledger->enlister->meter;
	bool has_ended = target->command && request->command->ended && !request->delay;
	if (!kp_target_is_selective(target) || target->names.count || target->cgroup ||
	    kp_cpuset_count(&request->sampling.cpus) || (ledger->enlister->unmetered && !has_ended))
		return false;
	KP_EACH(process, &profile->catalog.processes)
		kp_cpu_meter_read(meter, (pid_t)process->id);
	*time = in_modes(meter->used, &request->sampling) +
		in_modes(meter->reaped, &request->sampling) +
		(has_ended ? in_modes(request->command->cpu_time, &request->sampling) : 0);
	return true;
}

/* A CPU-wide event loses the samples of whoever is running. The target cannot have lost more than
 * the CPU time that its hits leave unexplained. */
static void apportion_loss(const struct kp_coverage_inputs *ledger, struct kp_profile *profile)
{
	uint32_t event = ledger->tally->clock_event;
	uint64_t period = ledger->plan->attrs[event].sample_period;
	uint64_t sampled = ledger->tally->chosen_time;
	uint64_t *lost = &profile->events[event].lost;
	uint64_t used;
	/* With clearly more hits than time, some of the family has escaped the count. */
	if (!*lost || !period || !family_cpu_time(ledger, profile, &used) ||
	    sampled > used + used / 10 + 2 * kp_proc_tick())
		return;
	profile->coverage.lost_of_others = kp_sub_sat(*lost, kp_sub_sat(used, sampled) / period);
	*lost -= profile->coverage.lost_of_others;
}

static void account_for_time(const struct kp_coverage_inputs *ledger, struct kp_profile *profile)
{
	const struct kp_request *request = ledger->request;
	uint32_t event = ledger->tally->clock_event;
	const struct kp_event_totals *clock = &ledger->totals->events[event];
	const struct perf_event_attr *attr = &ledger->plan->attrs[event];
	struct kp_coverage *coverage = &profile->coverage;
	bool whole_system = kp_target_is_whole_system(&request->target);

	if (!coverage->per_task)
		apportion_loss(ledger, profile);
	uint64_t explained =
		ledger->tally->chosen_time + profile->events[event].lost * attr->sample_period;
	coverage->sampled = explained;
	if (whole_system && (coverage->per_task || coverage->kernel_mode_denied))
		coverage->unsampled = kp_sub_sat(
			in_modes(machine_busy_time(&profile->system), &request->sampling),
			explained);
	else if (coverage->per_task)
		coverage->unsampled =
			kp_sub_sat(target_cpu_time(ledger, clock->reading.count), explained);
	else
		coverage->unsampled = clock->throttled;

	bool saw_everything = whole_system && !coverage->per_task && !attr->exclude_user &&
			      !attr->exclude_kernel && !clock->reading.lost && !clock->throttles;
	if (saw_everything && attr->sample_period <= longest_useful_period)
		kp_aggregator_refine(ledger->tally, &profile->system);
}

static bool account_for_tracing(const struct kp_coverage_inputs *ledger, struct kp_profile *profile)
{
	const char *demoted = ledger->totals->demoted;
	if (ledger->request->perf_denied)
		profile->coverage.remedy =
			kp_intern(profile->catalog.strings,
				  "Perf events are denied here; kprof doctor says why.");
	return !*demoted || kp_profile_warn(profile,
					    "%s is set-uid or set-gid, and ran without those "
					    "privileges, because it was traced",
					    demoted);
}

int kp_compute_coverage(const struct kp_coverage_inputs *ledger, struct kp_profile *profile,
			struct kp_error *err)
{
	const struct kp_request *request = ledger->request;
	const struct kp_access *access = &ledger->plan->access;
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct kp_event_totals *totals = &ledger->totals->events[i];
		profile->events[i].lost = totals->reading.lost + ledger->tally->doubtful[i];
		profile->events[i].throttles = totals->throttles;
		profile->events[i].throttled = totals->throttled;
	}

	struct kp_coverage *coverage = &profile->coverage;
	*coverage = (struct kp_coverage){
		.sampler = request->sampling.sampler == KP_SAMPLER_PTRACE ? "ptrace" : "perf",
		.traced = request->sampling.sampler == KP_SAMPLER_PTRACE,
		.kernel_mode_denied = request->sampling.kernel_mode && !access->kernel_mode,
		.per_task = !access->every_task,
		.others_denied =
			ledger->enlister->refused ||
			(!access->every_task && kp_target_is_whole_system(&request->target)),
		.out_of_descriptors = ledger->enlister->out_of_descriptors,
		.filtered = !request->sampling.kernel_mode || !request->sampling.user_mode ||
			    !kp_target_is_whole_system(&request->target),
		.name_not_found = request->target.names.count && !ledger->enlister->refused &&
				  !ledger->enlister->out_of_descriptors &&
				  !kp_machine_found_name(ledger->tally->space),
		.kept_up = !ledger->totals->overflowed,
		.has_cycles = access->cycles,
		.resumed_cpus = ledger->totals->resumed_cpus,
	};
	if (ledger->tally->clock_event != KP_NONE)
		account_for_time(ledger, profile);
	if (coverage->traced)
		return account_for_tracing(ledger, profile) ? 0 : kp_no_memory(err);
	if (!coverage->per_task && !coverage->kernel_mode_denied)
		return 0;

	struct kp_error advice;
	if (ledger->plan->forced_per_task)
		kp_hint(&advice, "Stacks are copied from the target's own tasks only. Raise -F, or "
				 "do without stacks.");
	else
		kp_access_suggest(coverage->others_denied || !coverage->kernel_mode_denied,
				  &advice);
	coverage->remedy = kp_intern(profile->catalog.strings, advice.hint);
	return coverage->remedy ? 0 : kp_no_memory(err);
}
