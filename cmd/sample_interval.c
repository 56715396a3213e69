#include "sample_interval.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

#include "common/interval_workers.h"
#include "common/live_run.h"
#include "common/messages.h"
#include "report/commands/interval.h"
#include "terminal/terminal.h"

static const uint64_t min_interval = 100 * KP_MILLISECOND;
static const uint64_t first_screen_after = 300 * KP_MILLISECOND;

/* This is in memory that the workers share. */
struct shared {
	struct kp_interval_output stream;
	struct kp_checksums checksums;
	bool failed; /* an interval could not be written */
};

struct run {
	const struct kp_options *options;
	struct kp_output output;
	struct kp_profile profile;
	struct kp_debug_search search;
	struct kp_session *session;
	struct kp_interval_workers workers;
	struct kp_resident resident;
	struct shared *shared;
	bool on_screen;
	const char *advice;     /* for the screen */
	uint64_t taken;         /* the number of intervals passed to workers */
	uint64_t last_duration; /* of those intervals */
	uint64_t time;          /* of the interval that is being reported */

	struct kp_progress_line line;
	struct kp_keyboard keyboard;
	int stop_fd;
};

int kp_check_interval_options(const struct kp_options *options, struct kp_error *err)
{
	if (!options->interval)
		return options->clock ? kp_fail(err, 0, "--clock needs -I") : 0;
	if (options->interval < min_interval) {
		kp_error_set(err, 0, "-I: the shortest interval of a report is 100ms");
		kp_hint(err, "kprof stat counts events at intervals down to 100us.");
		return -1;
	}
	if (options->save)
		return kp_fail(err, 0, "-I cannot go with -w: a saved profile is of one interval");
	return kp_interval_output_check(&options->report, err);
}

/* Only the notes on the first interval need everything to be symbolized. */
static int symbolize_interval(struct run *run, struct kp_error *err)
{
	const struct kp_report *report = &run->options->report;
	bool brief = run->on_screen || run->options->quiet || run->taken;
	struct kp_symbolize_options settings = {
		.search = &run->search,
		.resident = &run->resident,
		.extras = kp_report_extras(report),
		.brief = brief,
		.min_hits = brief ? kp_interval_output_min_hits(report, &run->profile) : 0,
	};
	/* A screen has as many rows as fit. */
	settings.extras.top_functions = 0;
	return kp_session_symbolize(run->session, &settings, err)
		       ?: kp_report_prepare(report, &run->profile, err);
}

/* Most notes would be the same for every interval. So later intervals print only losses, unless
 * their table is incomplete. */
static int print_notes(const struct run *run, const struct kp_view *view, bool lacks_rows,
		       struct kp_error *err)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = { 0 };
	if (run->shared->stream.intervals > 1 && !lacks_rows)
		kp_notes_on_losses(&notes, view->profile);
	else
		notes = kp_notes_of_view(view);
	KP_EACH(note, &notes.list) {
		char *text;
		if (asprintf(&text, "at %s: %s",
			     kp_format_cell(kp_interval_output_time(run->time)).text,
			     note->text) < 0)
			return kp_no_memory(err);
		kp_print_note(text, note->advice);
		free(text);
	}
	return notes.failed ? kp_no_memory(err) : 0;
}

static int write_view(struct run *run, const struct kp_view *view, struct kp_error *err)
{
	const struct kp_report *report = &run->options->report;
	struct kp_output *output = &run->output;
	struct kp_writer writer;
	if (kp_output_begin_part(output, &writer, err) ||
	    (run->on_screen ? kp_draw_screen(report, view, kp_height_of(output->stream),
					     run->advice, &writer, err)
			    : kp_interval_output_write(&run->shared->stream, report, view,
						       run->time, &writer, err)))
		return -1;
	return kp_output_flush(output, err);
}

static int write_interval(struct run *run, struct kp_error *err)
{
	/* The run is about to fail, and a later interval must not replace the old report. */
	if (run->shared->failed)
		return 0;
	struct kp_view view;
	kp_view_init(&view, &run->profile, &run->options->report.view);
	kp_view_limit_rows(&view, &run->profile);
	size_t warnings = run->profile.warnings.count;
	if (write_view(run, &view, err)) {
		run->shared->failed = err->errnum != EPIPE;
		return -1;
	}
	if (run->on_screen || run->options->quiet)
		return 0;
	return print_notes(run, &view, run->profile.warnings.count > warnings, err);
}

static int report_interval(void *context, struct kp_error *err)
{
	return symbolize_interval(context, err) ?: write_interval(context, err);
}

/* The main process does this before each interval is written. */
static int begin_interval(struct run *run, struct kp_error *err)
{
	const struct kp_clock *clock = run->options->clock;
	struct kp_range span = kp_session_span(run->session);
	run->time = clock ? span.end + kp_clock_offset(clock->id) : span.end - span.start;
	if (run->taken)
		return 0;

	/* From now on the report shows progress by itself, unless it goes to a file. */
	kp_progress_line_erase(&run->line);
	run->line.enabled &= run->output.path != NULL;
	struct kp_writer writer;
	return kp_output_begin_part(&run->output, &writer, err)
		       ?: kp_output_flush(&run->output, err);
}

/* EPIPE is ignored: the run loop detects a closed pipe, and knows whether Ctrl-C closed it. */
static int collect_workers(struct run *run, bool wait, struct kp_error *err)
{
	while (kp_interval_workers_collect(&run->workers, wait, err)) {
		if (err->errnum != EPIPE)
			return -1;
	}
	return 0;
}

static int is_ready(void *context, struct kp_error *err)
{
	struct run *run = context;
	return collect_workers(run, false, err) ?: run->workers.count < KP_MAX_INTERVAL_WORKERS;
}

static int take_interval(void *context, struct kp_error *err)
{
	struct run *run = context;
	struct kp_interval_job job = { report_interval, run };
	kp_resident_begin_round(&run->resident, run->workers.count);
	if (begin_interval(run, err) || kp_interval_workers_start(&run->workers, job, err))
		return -1;
	run->taken++;
	run->last_duration = run->profile.run.duration;
	return 0;
}

static void on_progress(void *context, const struct kp_progress *progress)
{
	struct run *run = context;
	kp_show_progress(&run->line, progress);
	if (kp_keyboard_has(&run->keyboard, "qQ"))
		eventfd_write(run->stop_fd, 1);
}

static int sample(struct run *run, enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_options *options = run->options;
	const struct kp_request *request = &options->request;
	run->line = kp_progress_line_for(options);
	struct kp_run_hooks hooks = kp_run_hooks_make(&run->output, &run->line, err);
	hooks.progress = on_progress;
	hooks.context = run;
	run->stop_fd = hooks.stop_fd;
	kp_output_defer_sigpipe();
	if (hooks.stop_fd < 0 || kp_debug_search_init(&run->search, &request->debug_paths, err))
		return -1;
	run->search.checksums = &run->shared->checksums;
	kp_resident_begin_round(&run->resident, false);
	run->session = kp_session_open(request, &run->profile, err);
	if (!run->session)
		return -1;

	/* If there is a command, the keyboard belongs to it. */
	if (run->on_screen && !request->command)
		kp_keyboard_take(&run->keyboard);
	run->advice = run->keyboard.taken ? "q quits" : "Ctrl-C quits";
	kp_session_repeat(run->session,
			  (struct kp_interval_hooks){ options->interval,
						      run->on_screen ? first_screen_after : 0,
						      is_ready, take_interval, run });
	int status = kp_session_run(run->session, &hooks, ending, err);
	kp_progress_line_erase(&run->line);
	kp_keyboard_release(&run->keyboard);
	run->advice = "the run has ended";
	if (status == 0)
		kp_end_run(request, *ending);
	return status;
}

static int finish(struct run *run, enum kp_ending ending, struct kp_error *err)
{
	const struct kp_options *options = run->options;
	/* The last screen stays visible, so do not replace it with a very short interval. */
	bool too_short = run->on_screen && run->profile.run.duration < run->last_duration / 2;
	if (collect_workers(run, true, err))
		return -1;
	kp_resident_begin_round(&run->resident, false);
	if ((!too_short && symbolize_interval(run, err)) || begin_interval(run, err))
		return -1;
	kp_redirect_unread_result(&run->output, ending);
	struct kp_writer writer;
	if ((!too_short && write_interval(run, err) && err->errnum != EPIPE) ||
	    kp_output_begin_part(&run->output, &writer, err) ||
	    kp_interval_output_end(&run->shared->stream, &options->report, &run->profile.run,
				   &writer, err))
		return -1;
	return kp_output_end(&run->output, err);
}

static int init(struct run *run, struct kp_error *err)
{
	void *shared = mmap(NULL, sizeof *run->shared, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return kp_no_memory(err);
	run->shared = shared;
	if (kp_output_open(&run->output, run->options, err))
		return -1;
	run->on_screen = kp_format_has(run->options->report.format, KP_FORMAT_HUMAN) &&
			 kp_is_screen(run->output.stream);
	return kp_profile_init(&run->profile, err);
}

static void deinit(struct run *run)
{
	kp_interval_workers_deinit(&run->workers);
	kp_resident_stop(&run->resident);
	kp_session_close(run->session);
	kp_debug_search_deinit(&run->search);
	kp_profile_deinit(&run->profile);
	kp_output_deinit(&run->output);
	if (run->shared)
		munmap(run->shared, sizeof *run->shared);
}

int kp_run_intervals(struct kp_options *options)
{
	struct kp_error err;
	KP_AUTO(kp_command_deinit) struct kp_command command = { 0 };
	KP_AUTO(deinit) struct run run = { .options = options };
	enum kp_ending ending = KP_ENDING_TIME_UP;
	bool failed = init(&run, &err) ||
		      kp_prepare_sampling(options, &run.output, &command, &err) ||
		      sample(&run, &ending, &err) || finish(&run, ending, &err);
	return kp_run_status(&command, ending, failed ? &err : NULL);
}
