/* event_notes.c - notes on multiplexed counters, and on what probes missed and cost. */
#include <inttypes.h>

#include "base/clock.h"
#include "profile/data/event_scope.h"
#include "report/notes/notes.h"

/* The least share of allocations, hidden behind a library, that gets a note. */
static const double hidden_percent = 10;

void kp_notes_on_counter(struct kp_notes *notes, const struct kp_profile *profile, size_t index)
{
	const struct kp_profile_event *event = &profile->events[index];
	if (event->multiplexed >= 1)
		kp_notes_alert(notes,
			       "Sample fewer events or for longer, or free "
			       "the watchdog's counter with:\n"
			       "  sudo sysctl kernel.nmi_watchdog=0",
			       "%s never got a counter, so nothing is known of it.", event->name);
	else if (event->multiplexed > 0)
		kp_notes_add(
			notes, NULL,
			"%s was multiplexed: it had a counter %s of the time, so its counts are "
			"estimates, scaled by %.2f.",
			event->name, kp_format_percent(100 * (1 - event->multiplexed)).text,
			1 / (1 - event->multiplexed));

	uint64_t cpus = kp_cpus_covered(profile, index);
	if (!cpus || cpus >= profile->run.cpu_count)
		return;
	/* Merged runs may be of machines with different numbers of CPUs. */
	if (profile->parts.count)
		kp_notes_add(notes, NULL,
			     "Only some CPUs have %s; it saw nothing of what ran on the other kind "
			     "of core.",
			     event->name);
	else
		kp_notes_add(notes, NULL,
			     "Only %" PRIu32 " of the %" PRIu32
			     " CPUs have %s; it saw nothing of what ran on the other kind of core.",
			     event->scope.cpu_count, profile->run.cpu_count, event->name);
}

/* Without -g, only enough stack is copied to unwind out of a shallow call such as strdup(). */
static void note_inner_callers(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	uint64_t all = 0;
	uint64_t inner = 0;
	KP_EACH(bin, &profile->bins) {
		struct kp_bin caller = *bin;
		if (profile->events[bin->key.event].kind != KP_EVENT_ALLOC)
			continue;
		all += bin->value.hits;
		if (kp_view_to_caller(view, &caller) &&
		    kp_module_is_wrapper(kp_bin_module(profile, &caller),
					 kp_bin_module(profile, bin), true))
			inner += bin->value.hits;
	}
	if (inner && kp_percent(inner, all) >= hidden_percent)
		kp_notes_add(
			notes, "With -g, they are charged to the code that called the library.",
			"%s of allocations come from too deep in a library to see who called it.",
			kp_format_percent(kp_percent(inner, all)).text);
}

void kp_notes_on_probes(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_probe_stats *stats = &view->profile->probe_stats;
	if (stats->calls && !view->profile->has_stacks)
		note_inner_callers(notes, view);
	if (stats->late_threads)
		kp_notes_alert(notes,
			       "kprof-probes(7) says what cannot be held until it is probed.",
			       "%s of %s process%s %s picked up late, so calls may be missing.",
			       kp_counted(stats->late_threads, "thread").text,
			       kp_format_count((double)stats->late_processes).text,
			       stats->late_processes == 1 ? "" : "es",
			       stats->late_threads == 1 ? "was" : "were");
	if (!stats->calls && stats->stopped)
		kp_notes_add(notes, NULL,
			     "Overhead: the target waited %s for kprof to place probes.",
			     kp_format_time(stats->stopped).text);
	else if (stats->calls)
		kp_notes_add(notes, NULL,
			     "Overhead: probes cost the target about %s: %.1f us at each of %s, "
			     "and %s of waiting for kprof.",
			     kp_format_time(stats->overhead + stats->stopped).text,
			     (double)stats->overhead / (double)(stats->calls * KP_MICROSECOND),
			     kp_counted(stats->calls, "call").text,
			     kp_format_time(stats->stopped).text);
}
