#include "report/notes/notes.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/query/group_by.h"

enum {
	/* With fewer hits, a share can be wrong by more than five points. */
	ENOUGH_HITS = 400,
	MAX_MODULES = 40,
	MAX_FUNCTIONS = 5,
	MAX_NAME_WIDTH = 48,
};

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
			       ? "this user may not sample kernel mode, and misses tasks "
				 "that end within one period"
			       : "this user may not sample kernel mode";
	return "without CPU-wide events, tasks that end within one period are missed";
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
			"Unsampled: %s of %s of CPU time (%s); ptrace misses the start and end "
			"of a process, what it may not trace, and ticks while it has no CPU.",
			kp_format_time(coverage->unsampled).text, kp_format_time(used).text,
			kp_format_percent(percent).text);
	if (coverage->others_denied)
		kp_notes_alert(notes, "kprof -p PID says why.",
			       "Some processes of the target could not be traced.");
}

static void note_perf_events(struct kp_notes *notes, const struct kp_coverage *coverage)
{
	uint64_t used = coverage->unsampled + coverage->sampled;
	double percent = kp_percent(coverage->unsampled, used);
	bool denied = coverage->others_denied || coverage->kernel_mode_denied;
	if (used && (denied || percent >= 1))
		kp_notes_alert(notes, coverage->remedy, "Unsampled: %s of %s of CPU time (%s); %s.",
			       kp_format_time(coverage->unsampled).text, kp_format_time(used).text,
			       kp_format_percent(percent).text, unsampled_cause(coverage));
	else if (denied)
		kp_notes_alert(notes, coverage->remedy, "Unsampled: %s.",
			       unsampled_cause(coverage));
	if (coverage->out_of_descriptors)
		kp_notes_alert(notes, "Raise the limit with ulimit -n.",
			       "There were too few descriptors to attach to every thread.");
}

void kp_notes_on_unsampled(struct kp_notes *notes, const struct kp_view *view)
{
	if (view->profile->coverage.traced)
		note_ptrace(notes, view);
	else if (view->profile->coverage.remedy)
		note_perf_events(notes, &view->profile->coverage);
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
static const char *advice_for_no_hits(const struct kp_run *run)
{
	return run->target_type == KP_TARGET_PIDS
		       ? "-p leaves out children that were already running; -n and --cgroup do not."
		       : NULL;
}

static void note_event(struct kp_notes *notes, const struct kp_view *view, size_t index)
{
	const struct kp_profile_event *event = &view->profile->events[index];
	uint64_t hits = view->busy_hits_of[index];
	kp_notes_on_counter(notes, view->profile, index);
	note_losses(notes, view->profile, index);

	/* Twice the standard error of a share of one half. */
	if (hits && hits < ENOUGH_HITS && event->rate.period != 1)
		kp_notes_add(notes, NULL,
			     "Only %" PRIu64
			     " hit%s of %s: too few to trust, as a share may be %.0f "
			     "points out. Sample for longer, or raise -F.",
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
		kp_notes_add(notes, advice_for_no_hits(&view->profile->run),
			     "No hits of %s: the target %s.", event->name,
			     event->kind == KP_EVENT_CPU_TIME
				     ? "was idle, or ran too briefly to be sampled"
			     : kp_is_probe(event)
				     ? "made no such call"
				     : "caused too few in the modes that were sampled");
}

void kp_notes_on_coverage(struct kp_notes *notes, const struct kp_coverage *coverage)
{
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
			     "A CPU came online %u time%s; sampling resumed on it within 0.3 s.",
			     coverage->resumed_cpus, kp_plural(coverage->resumed_cpus));
	if (coverage->least_detail != KP_DETAIL_ALL)
		kp_notes_add(notes, "Raise --bin-memory to keep them.",
			     "The bins reached their cap, so the rarest hits gave up their %s, and "
			     "show as [other]. No hit was dropped.",
			     dropped[coverage->least_detail]);
}

static bool is_function_of_module(const struct kp_view *view, const struct kp_bin *bin,
				  const void *zoom)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return module && kp_bin_function(view->profile, bin) && kp_zoom_has_module(zoom, module);
}

static void put_modules(const struct kp_groups *modules, FILE *out)
{
	for (size_t i = 0; i < modules->rows.count && i < MAX_MODULES; i++)
		fprintf(out, "%s %s", i ? "," : " Modules with hits:",
			kp_view_module_name(modules->view, modules->rows.items[i].bin));
	if (modules->rows.count > MAX_MODULES)
		fprintf(out, ", and %zu more", modules->rows.count - MAX_MODULES);
}

static void put_functions(const struct kp_groups *functions, FILE *out)
{
	for (size_t i = 0; i < functions->rows.count && i < MAX_FUNCTIONS; i++) {
		fputs(i ? ", " : " The hottest functions there: ", out);
		kp_put_shortened(
			kp_view_function_name(functions->view, functions->rows.items[i].bin),
			kp_shorten_name, MAX_NAME_WIDTH, out);
	}
}

/* Suggests functions if the zoom's module matches, and otherwise modules. */
static char *describe_empty_zoom(const struct kp_view *view, const struct kp_zoom *zoom)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups modules = { 0 };
	KP_AUTO(kp_groups_deinit) struct kp_groups functions = { 0 };
	char *text;
	size_t size;
	if (!kp_groups_init_by(&modules, view, "module", (struct kp_selection){ 0 }) ||
	    !kp_groups_init_by(
		    &functions, view, "function",
		    (struct kp_selection){ .test = is_function_of_module, .context = zoom }))
		return NULL;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;

	fprintf(out, "-z %s matches nothing that had hits.", zoom->text);
	if (functions.rows.count)
		put_functions(&functions, out);
	else
		put_modules(&modules, out);
	return kp_close_memstream(out, &text);
}

static void note_zoom(struct kp_notes *notes, const struct kp_view *view,
		      const struct kp_zoom *zoom)
{
	KP_EACH(bin, &view->profile->bins) {
		struct kp_bin frame = *bin;
		do {
			if (kp_view_has_bin(view, bin) &&
			    kp_zoom_has_bin(zoom, view->profile, &frame))
				return;
		} while (kp_bin_to_caller(view->profile, &frame));
	}
	KP_AUTO_FREE char *text = describe_empty_zoom(view, zoom);
	if (text)
		kp_notes_add(notes, NULL, "%s", text);
	notes->failed |= !text;
}

void kp_notes_on_sampling(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_coverage *coverage = &view->profile->coverage;
	kp_notes_on_unsampled(notes, view);
	KP_EACH(zoom, &view->options->zooms)
		note_zoom(notes, view, zoom);
	for (size_t i = 0; i < view->profile->event_count; i++)
		note_event(notes, view, i);
	kp_notes_on_coverage(notes, coverage);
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
