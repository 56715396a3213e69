#include "report/notes/notes.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/macros.h"

static const double min_loss_percent = 1;

void kp_notes_push(struct kp_notes *notes, bool urgent, const char *advice, const char *format, ...)
{
	struct kp_note note = { .advice = advice, .urgent = urgent };
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&note.text, format, arguments);
	va_end(arguments);
	if (length >= 0 && kp_vec_push(&notes->list, note))
		return;
	if (length >= 0)
		free(note.text);
	notes->failed = true;
}

void kp_notes_on_warnings(struct kp_notes *notes, const struct kp_profile *profile)
{
	KP_EACH(warning, &profile->warnings)
		kp_notes_add(notes, NULL, "%s.", *warning);
}

static void note_losses(struct kp_notes *notes, const struct kp_profile *profile, size_t index)
{
	const struct kp_profile_event *event = &profile->events[index];
	const char *noun = kp_is_probe(event) ? "call" : "sample";
	const char *verb = event->lost == 1 ? "was" : "were";
	const char *advice =
		kp_is_probe(event)
			? "Give kprof a higher priority with nice, or copy less with --stack-size."
			: "Lower -F or raise -c, or give kprof a higher priority with nice.";
	if (event->lost && profile->run.imported)
		kp_notes_add(notes, NULL, "%s of %s %s lost while perf recorded.",
			     kp_counted(event->lost, "sample").text, event->name, verb);
	else if (event->lost && profile->coverage.kept_up)
		kp_notes_add(notes, NULL, "The kernel dropped %s of %s, though no buffer was full.",
			     kp_counted(event->lost, noun).text, event->name);
	else if (event->lost)
		kp_notes_push(notes, kp_is_probe(event), advice,
			      "%s of %s %s lost, because kprof could not keep up.",
			      kp_counted(event->lost, noun).text, event->name, verb);
	if (event->throttles)
		kp_notes_add(notes, "Sample less often.",
			     "The kernel throttled %s %s, which left %s unsampled.", event->name,
			     kp_counted(event->throttles, "time").text,
			     kp_format_time(event->throttled).text);
}

void kp_notes_on_losses(struct kp_notes *notes, const struct kp_profile *profile)
{
	for (size_t i = 0; i < profile->event_count; i++)
		note_losses(notes, profile, i);
}

/* A server's pid is often that of a parent that leaves all the work to its children. */
static const char *advice_for_waiting(const struct kp_profile *profile)
{
	return profile->coverage.children ? "-p leaves out children that were already running; add "
					    "--children for them."
					  : NULL;
}

/* Where every event is counted, any loss makes the counts wrong. */
static bool losses_matter(const struct kp_view *view, size_t index)
{
	const struct kp_profile_event *event = &view->profile->events[index];
	uint64_t hits = view->busy_hits_of[index];
	return event->rate.period == 1 ||
	       kp_percent(event->lost, hits + event->lost) >= min_loss_percent ||
	       kp_percent(event->throttled, view->profile->run.duration ?: 1) >= min_loss_percent;
}

static void note_event(struct kp_notes *notes, const struct kp_view *view, size_t index)
{
	const struct kp_profile_event *event = &view->profile->events[index];
	uint64_t hits = view->busy_hits_of[index];
	kp_notes_on_counter(notes, view->profile, index);
	if (losses_matter(view, index))
		note_losses(notes, view->profile, index);

	bool too_few = hits && !kp_view_trusts_hits(view, (uint8_t)index);
	bool is_system = kp_view_is_whole_system(view);
	if (too_few && kp_view_mostly_waited(view))
		kp_notes_add(notes, advice_for_waiting(view->profile),
			     "Only %s of %s, because the %s %s.", kp_counted(hits, "hit").text,
			     event->name, is_system ? "machine" : "target",
			     is_system ? "was almost idle" : kp_view_waiting_words(view));
	else if (too_few) /* the error is twice the standard error of a share of one half */
		kp_notes_add(
			notes, NULL,
			"Only %" PRIu64
			" hit%s of %s: too few to trust, because a percentage may be wrong by %.0f "
			"points. Sample for longer, or raise -F.",
			hits, kp_plural(hits), event->name, 100 / sqrt((double)hits));
	const struct kp_coverage *coverage = &view->profile->coverage;
	bool explained = event->multiplexed >= 1 || coverage->name_not_found ||
			 coverage->others_denied || coverage->unsampled >= KP_MILLISECOND ||
			 !view->profile->run.duration;
	if (!hits && coverage->narrowed)
		kp_notes_add(notes, NULL, "The filters let no busy hits of %s through.",
			     event->name);
	else if (!hits && view->profile->run.imported)
		kp_notes_add(notes, NULL, "The recording has no busy hits of %s.", event->name);
	else if (!hits && !explained)
		kp_notes_add(notes, advice_for_waiting(view->profile),
			     "No hits of %s: the target %s.", event->name,
			     event->kind == KP_EVENT_CPU_TIME
				     ? "was idle, or ran too briefly to be sampled"
			     : kp_is_probe(event)
				     ? "made no such call"
				     : "caused too few in the modes that were sampled");
}

void kp_notes_on_coverage(struct kp_notes *notes, const struct kp_profile *profile)
{
	const struct kp_coverage *coverage = &profile->coverage;
	static const char *const dropped[] = {
		[KP_DETAIL_NO_STACK] = "callers",
		[KP_DETAIL_NO_THREAD] = "thread",
		[KP_DETAIL_NO_CPU] = "thread and CPU",
		[KP_DETAIL_NO_PROCESS] = "thread, CPU, process and cgroup",
		[KP_DETAIL_NO_ADDRESS] = "thread, CPU, process, cgroup and function",
		[KP_DETAIL_NONE] = "thread, CPU, process, cgroup, function, module and driver",
	};
	if (coverage->name_not_found)
		kp_notes_add(notes,
			     "It takes a whole name, or a glob. ps -e -o comm "
			     "lists the names, which are cut to 15 bytes.",
			     "No process had a name that -n matches.");
	if (coverage->resumed_cpus)
		kp_notes_add(notes, NULL,
			     "A CPU came online %u time%s; sampling resumed on it within 0.5 s.",
			     coverage->resumed_cpus, kp_plural(coverage->resumed_cpus));
	if (coverage->least_detail > (profile->has_stacks || kp_profile_probe_count(profile)
					      ? KP_DETAIL_ALL
					      : KP_DETAIL_NO_STACK))
		kp_notes_add(notes, "Raise --bin-memory to keep them.",
			     "The bins reached their cap, so the rarest hits gave up their %s, and "
			     "show as [other]. No hit was dropped.",
			     dropped[coverage->least_detail]);
}

void kp_notes_on_sampling(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_coverage *coverage = &view->profile->coverage;
	kp_notes_on_unsampled(notes, view);
	kp_notes_on_throttling(notes, view);
	kp_notes_on_empty_results(notes, view);
	for (size_t i = 0; i < view->profile->event_count; i++)
		note_event(notes, view, i);
	kp_notes_on_coverage(notes, view->profile);
	if (coverage->lost_of_others && !coverage->kept_up)
		kp_notes_add(notes, NULL,
			     "Left out: %s that, by the target's CPU time, belonged "
			     "to other tasks.",
			     kp_counted(coverage->lost_of_others, "lost sample").text);
	if (!view->profile->run.duration && !view->profile->run.imported)
		kp_notes_add(notes, NULL, "The run ended during the delay, before sampling began.");
	if (view->options->idle && (coverage->filtered || coverage->remedy))
		kp_notes_add(notes, NULL,
			     "Busy time that was not sampled is in no row, so [idle] has more than "
			     "its share of the machine.");
	kp_notes_on_warnings(notes, view->profile);
}

struct kp_notes kp_notes_of_view(const struct kp_view *view)
{
	struct kp_notes notes = { 0 };
	kp_notes_on_sampling(&notes, view);
	kp_notes_on_interrupts(&notes, view);
	kp_notes_on_names(&notes, view);
	kp_notes_on_lines(&notes, view);
	kp_notes_on_stacks(&notes, view);
	kp_notes_on_probes(&notes, view);
	return notes;
}

void kp_notes_deinit(struct kp_notes *notes)
{
	KP_EACH(note, &notes->list)
		free(note->text);
	kp_vec_deinit(&notes->list);
}

void kp_write_notes(const struct kp_notes *notes, bool urgent, struct kp_writer *writer)
{
	writer->failed |= notes->failed;
	bool first = true;
	KP_EACH(note, &notes->list) {
		if (note->urgent != urgent)
			continue;
		if (first && !urgent)
			kp_writer_section(writer, "Notes");
		first = false;
		kp_writer_line(writer, urgent ? KP_STYLE_WARNING : KP_STYLE_PLAIN, "%s%s",
			       urgent ? "" : "- ", note->text);
		if (note->advice)
			kp_writer_advise(writer, 2, note->advice);
	}
}
