#include "report/notes/event_notes.h"

#include <inttypes.h>

#include "base/text.h"

static void put_rate(const struct kp_profile_event *event, FILE *out)
{
	if (event->rate.frequency)
		fprintf(out, " at %" PRIu64 " Hz", event->rate.frequency);
	else if (event->rate.period == 1)
		fputs(" every time", out);
	else
		fprintf(out, " every %s %s", kp_format_count((double)event->rate.period).text,
			kp_measures_time(event) ? "ns" : "events");
}

static bool have_one_rate(const struct kp_profile_event *a, const struct kp_profile_event *b)
{
	return a->rate.frequency == b->rate.frequency && a->rate.period == b->rate.period &&
	       (a->rate.frequency || kp_measures_time(a) == kp_measures_time(b));
}

char *kp_describe_events(const struct kp_profile *profile)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct kp_profile_event *event = &profile->events[i];
		fprintf(out, "%s%s", i ? ", " : "", event->name);
		if (i + 1 == profile->event_count || !have_one_rate(event, event + 1))
			put_rate(event, out);
	}
	return kp_finish_text(out, &text);
}

void kp_notes_on_counter(struct kp_notes *notes, const struct kp_profile *profile, size_t index)
{
	const struct kp_profile_event *event = &profile->events[index];
	if (event->multiplexed >= 1)
		kp_notes_add(notes,
			     (struct kp_note){ .advice =
						       "Sample fewer events or for longer, or free "
						       "the watchdog's counter with:\n"
						       "  sudo sysctl kernel.nmi_watchdog=0",
					       .urgent = true },
			     "%s never got a counter, so nothing is known of it.", event->name);
	else if (event->multiplexed > 0)
		kp_notes_add(
			notes, (struct kp_note){ 0 },
			"%s was multiplexed: it had a counter %s of the time, so its counts are "
			"estimates, scaled by %.2f.",
			event->name, kp_format_percent(100 * (1 - event->multiplexed)).text,
			1 / (1 - event->multiplexed));

	uint32_t cpus = event->scope.cpu_count;
	if (cpus && cpus < profile->run.cpu_count)
		kp_notes_add(notes, (struct kp_note){ 0 },
			     "Only %" PRIu32 " of the %" PRIu32
			     " CPUs have %s; it saw nothing of what ran on the other kind of core.",
			     cpus, profile->run.cpu_count, event->name);
}
