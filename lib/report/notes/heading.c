/* heading.c - the first lines of a report: the machine, the command line and what was sampled. */
#include <inttypes.h>

#include "base/text.h"
#include "report/notes/notes.h"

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

static bool same_rate(const struct kp_profile_event *a, const struct kp_profile_event *b)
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
		if (i + 1 == profile->event_count || !same_rate(event, event + 1))
			put_rate(event, out);
	}
	return kp_close_memstream(out, &text);
}

void kp_write_title(const struct kp_profile *profile, struct kp_writer *writer)
{
	const struct kp_run *run = &profile->run;
	if (profile->parts.count)
		kp_writer_line(writer, KP_STYLE_STRONG, "kprof: %zu runs%s%s, merged",
			       profile->parts.count, *run->host ? " on " : "", run->host);
	else if (run->imported && !*run->kernel)
		kp_writer_line(writer, KP_STYLE_STRONG,
			       "kprof: a machine that the recording does not describe");
	else
		kp_writer_line(writer, KP_STYLE_STRONG, "kprof: %s, Linux %s %s, %" PRIu32 " CPU%s",
			       run->host, run->kernel, run->machine, run->cpu_count,
			       kp_plural(run->cpu_count));
	if (*run->command_line)
		kp_writer_line(writer, KP_STYLE_PLAIN, "Command line: %s", run->command_line);
}

void kp_write_sampled(const struct kp_view *view, struct kp_writer *writer)
{
	const struct kp_run *run = &view->profile->run;
	KP_AUTO_FREE char *events = kp_describe_events(view->profile);
	writer->failed |= !events;
	kp_writer_line(writer, KP_STYLE_PLAIN, "Sampled: %s, %s, %s%s, %s", run->target,
		       events ?: "", kp_format_time(run->duration).text,
		       view->profile->parts.count ? " in all" : "",
		       kp_counted(view->busy_hits, "busy hit").text);
}
