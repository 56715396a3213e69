/* unsampled.c - the notes on CPU time that has no samples: how much, why, and the remedy. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/macros.h"
#include "report/notes/notes.h"

static const char *unsampled_cause(const struct kp_coverage *coverage)
{
	if (coverage->out_of_descriptors && !coverage->others_denied)
		return "some threads were not attached to";
	if (coverage->others_denied && coverage->kernel_mode_denied)
		return "this user may sample only their own processes, and only in user mode";
	if (coverage->others_denied)
		return "this user may sample only their own processes";
	if (coverage->kernel_mode_denied)
		return coverage->per_task
			       ? "this user may not sample kernel mode, and misses processes "
				 "that run for less than one sampling period"
			       : "this user may not sample kernel mode";
	return "processes that run for less than one sampling period are missed, and so is some "
	       "kernel time with interrupts off";
}

/* Hit counts vary by chance, so only a shortfall beyond three standard errors is reported. */
static void note_ptrace(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_coverage *coverage = &view->profile->coverage;
	kp_notes_alert(notes, coverage->remedy,
		       "Sampled with ptrace: kernel time shows only as the call that entered the "
		       "kernel, and counts as user mode.");
	uint64_t used = coverage->unsampled + coverage->sampled;
	double percent = kp_percent(coverage->unsampled, used);
	if (coverage->unsampled >= 20 * KP_MILLISECOND &&
	    percent >= KP_MAX(5.0, 300 / sqrt((double)view->busy_hits + 10)))
		kp_notes_alert(
			notes,
			"Threads that switch often are missed most, and their "
			"system calls can get more than their share.",
			"Unsampled: %s of %s of CPU time (%s); ptrace misses brief processes, "
			"threads that it may not stop, and ticks while it has no CPU.",
			kp_format_time(coverage->unsampled).text, kp_format_time(used).text,
			kp_format_percent(percent).text);
	const char *advice = coverage->denied_pid ? kp_internf(view->profile->catalog.strings,
							       "To see why, run: kprof -p %" PRIu32,
							       coverage->denied_pid)
						  : NULL;
	if (coverage->others_denied)
		kp_notes_alert(notes, advice, "Some processes of the target could not be traced.");
}

static void note_perf_events(struct kp_notes *notes, const struct kp_coverage *coverage)
{
	uint64_t used = coverage->unsampled + coverage->sampled;
	double percent = kp_percent(coverage->unsampled, used);
	bool denied = coverage->others_denied || coverage->kernel_mode_denied;
	if (used && percent >= KP_NOTABLE_PERCENT)
		kp_notes_alert(notes, coverage->remedy, "Unsampled: %s of %s of CPU time (%s); %s.",
			       kp_format_time(coverage->unsampled).text, kp_format_time(used).text,
			       kp_format_percent(percent).text, unsampled_cause(coverage));
	else if (denied && (!used || coverage->others_denied))
		kp_notes_alert(notes, coverage->remedy, "Unsampled: %s.",
			       unsampled_cause(coverage));
	if (coverage->out_of_descriptors)
		kp_notes_alert(notes, "Raise the limit with ulimit -n.",
			       "There were too few descriptors to attach to every thread.");
}

/* With every permission, and apart from throttling, only disabled interrupts can stop the timer. */
static void note_irqs_off(struct kp_notes *notes, const struct kp_profile *profile)
{
	const struct kp_coverage *coverage = &profile->coverage;
	uint64_t used = coverage->unsampled + coverage->sampled;
	uint32_t timer = kp_profile_timer(profile);
	uint64_t missing = kp_sub_sat(coverage->unsampled,
				      timer == KP_NONE ? 0 : profile->events[timer].throttled);
	if (kp_percent(missing, used) < KP_NOTABLE_PERCENT)
		return;
	bool whole_system = profile->run.target_type == KP_TARGET_SYSTEM;
	const char *advice =
		whole_system
			? NULL
			: "Sample the whole system, where kprof can measure more of that time.";
	kp_notes_alert(notes, kp_advise_cycles(profile) ?: advice,
		       "Unsampled: %s, or %s of the busy time. kprof could not take samples then. "
		       "The possible causes are interrupt handlers, kernel code with interrupts "
		       "off, and pauses by a hypervisor.%s",
		       kp_format_time(missing).text,
		       kp_format_percent(kp_percent(missing, used)).text,
		       whole_system ? kp_describe_interrupt_sources(profile) : "");
}

void kp_notes_on_unsampled(struct kp_notes *notes, const struct kp_view *view)
{
	if (view->profile->coverage.traced)
		note_ptrace(notes, view);
	else if (view->profile->coverage.remedy)
		note_perf_events(notes, &view->profile->coverage);
	else
		note_irqs_off(notes, view->profile);
}
