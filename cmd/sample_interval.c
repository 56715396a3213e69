#include "sample_interval.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

#include "common/interval_workers.h"
#include "common/live_run.h"
#include "common/messages.h"
#include "report/commands/interval_rows.h"
#include "report/commands/interval_screen.h"
#include "session/sample/samplers.h"
#include "terminal/keyboard.h"
#include "terminal/terminal.h"

static const uint64_t shortest_interval = 100 * KP_MILLISECOND;

struct repetition {
	const struct kp_options *options;
	struct kp_output output;
	struct kp_profile profile;
	struct kp_debug_search search;
	struct kp_session *session;
	struct kp_interval_workers deputies;
	struct kp_interval_output *stream; /* in memory that the deputies share */
	bool on_screen;
	const char *advice; /* for the screen */
	uint64_t taken;     /* the intervals that have been given to deputies */
	uint64_t time;      /* of the interval that is being reported */

	struct kp_progress_line line;
	struct kp_keyboard keyboard;
	int stop_fd;
};

int kp_check_interval_options(const struct kp_options *options, struct kp_error *err)
{
	if (!options->interval)
		return options->clock ? kp_fail(err, 0, "--clock needs -I") : 0;
	if (options->interval < shortest_interval) {
		kp_describe(err, 0, "-I: the shortest interval of a report is 100ms");
		kp_hint(err, "kprof stat counts events at intervals down to 100us.");
		return -1;
	}
	if (options->save)
		return kp_fail(err, 0, "-I cannot go with -w: a saved profile is of one interval");
	return kp_interval_output_check(&options->report, err);
}

/* Only the notes on the first interval need all that can be found. */
static int name_hits(void *context, struct kp_error *err)
{
	struct repetition *repetition = context;
	const struct kp_report *report = &repetition->options->report;
	bool brief = repetition->on_screen || repetition->options->quiet || repetition->taken;
	struct kp_symbolize_options naming = {
		.search = &repetition->search,
		.extras = kp_report_extras(report),
		.brief = brief,
		.min_hits =
			brief ? kp_interval_output_fewest_hits(report, &repetition->profile) : 0,
	};
	return kp_session_symbolize(repetition->session, &naming, err)
		       ?: kp_report_prepare(report, &repetition->profile, err);
}

/* What holds for one interval mostly holds for all, so after the first only losses are told. */
static int print_notes(const struct repetition *repetition, const struct kp_view *view,
		       struct kp_error *err)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = { 0 };
	if (repetition->stream->intervals > 1)
		kp_notes_on_losses(&notes, view->profile);
	else
		notes = kp_notes_of_view(view);
	KP_EACH(note, &notes.list) {
		char *text;
		if (asprintf(&text, "at %s: %s",
			     kp_format_cell(kp_interval_output_time(repetition->time)).text,
			     note->text) < 0)
			return kp_no_memory(err);
		kp_print_note(text, note->advice);
		free(text);
	}
	return notes.failed ? kp_no_memory(err) : 0;
}

static int write_interval(void *context, struct kp_error *err)
{
	struct repetition *repetition = context;
	const struct kp_options *options = repetition->options;
	struct kp_output *output = &repetition->output;
	struct kp_writer page = kp_writer_for(output->stream);
	struct kp_view view;
	kp_view_init(&view, &repetition->profile, &options->report.view);
	if (repetition->on_screen)
		return kp_draw_screen(&options->report, &view, kp_height_of(output->stream),
				      repetition->advice, &page, err)
			       ?: kp_output_flush(output, err);

	if (kp_interval_output_write(repetition->stream, &options->report, &view, repetition->time,
				     &page, err) ||
	    kp_output_flush(output, err))
		return -1;
	return options->quiet ? 0 : print_notes(repetition, &view, err);
}

/* What kprof itself must do before any interval is written. */
static int make_ready(struct repetition *repetition, struct kp_error *err)
{
	const struct kp_clock *clock = repetition->options->clock;
	struct kp_range span = kp_session_span(repetition->session);
	repetition->time = clock ? span.end + kp_clock_offset(clock->id) : span.end - span.start;
	if (repetition->taken)
		return 0;

	/* From now on the report shows progress by itself, unless it goes to a file. */
	kp_progress_line_erase(&repetition->line);
	repetition->line.enabled &= repetition->output.path != NULL;
	struct kp_writer page;
	return kp_output_begin(&repetition->output, &page, err)
		       ?: kp_output_flush(&repetition->output, err);
}

/* The vigil tells when the reader has gone, and knows whether Ctrl-C was the cause. */
static int collect_deputies(struct repetition *repetition, bool wait, struct kp_error *err)
{
	while (kp_interval_workers_collect(&repetition->deputies, wait, err)) {
		if (err->errnum != EPIPE)
			return -1;
	}
	return 0;
}

static int is_ready(void *context, struct kp_error *err)
{
	struct repetition *repetition = context;
	return collect_deputies(repetition, false, err)
		       ?: repetition->deputies.count < KP_MAX_INTERVAL_WORKERS;
}

static int take_interval(void *context, struct kp_error *err)
{
	struct repetition *repetition = context;
	struct kp_interval_job duty = { name_hits, write_interval, repetition };
	if (make_ready(repetition, err) ||
	    kp_interval_workers_start(&repetition->deputies, duty, err))
		return -1;
	repetition->taken++;
	return 0;
}

static void attend(void *context, const struct kp_progress *progress)
{
	struct repetition *repetition = context;
	kp_show_progress(&repetition->line, progress);
	if (kp_keyboard_has(&repetition->keyboard, "qQ"))
		eventfd_write(repetition->stop_fd, 1);
}

static int sample(struct repetition *repetition, enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_options *options = repetition->options;
	const struct kp_request *request = &options->request;
	repetition->line = kp_progress_line_for(options);
	struct kp_run_hooks observer =
		kp_run_hooks_make(&repetition->output, &repetition->line, err);
	observer.progress = attend;
	observer.context = repetition;
	repetition->stop_fd = observer.stop_fd;
	kp_output_defer_sigpipe();
	if (observer.stop_fd < 0 ||
	    kp_debug_search_init(&repetition->search, &request->debug_paths, err))
		return -1;
	repetition->session = kp_session_open(request, &repetition->profile, err);
	if (!repetition->session)
		return -1;

	/* What is typed is the command's, if there is one. */
	if (repetition->on_screen && !request->command)
		kp_keyboard_take(&repetition->keyboard);
	repetition->advice = repetition->keyboard.taken ? "q quits" : "Ctrl-C quits";
	kp_session_repeat(repetition->session,
			  (struct kp_interval_hooks){ options->interval, is_ready, take_interval,
						      repetition });
	int status = kp_session_run(repetition->session, &observer, ending, err);
	kp_progress_line_erase(&repetition->line);
	kp_keyboard_release(&repetition->keyboard);
	repetition->advice = "the run has ended";
	if (status == 0)
		kp_end_run(request, *ending);
	return status;
}

static int finish(struct repetition *repetition, enum kp_ending ending, struct kp_error *err)
{
	const struct kp_options *options = repetition->options;
	/* A screen that stays for the user to read must not be of a mere moment. */
	bool is_scrap = repetition->on_screen && repetition->taken &&
			repetition->profile.run.duration < options->interval / 2;
	if ((!is_scrap && name_hits(repetition, err)) || collect_deputies(repetition, true, err) ||
	    make_ready(repetition, err))
		return -1;
	kp_redirect_unread_result(&repetition->output, ending);
	struct kp_writer page = kp_writer_for(repetition->output.stream);
	if ((!is_scrap && write_interval(repetition, err) && err->errnum != EPIPE) ||
	    kp_interval_output_end(repetition->stream, &options->report, &repetition->profile.run,
				   &page, err))
		return -1;
	return kp_output_end(&repetition->output, err);
}

static int init(struct repetition *repetition, struct kp_error *err)
{
	void *shared = mmap(NULL, sizeof *repetition->stream, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return kp_no_memory(err);
	repetition->stream = shared;
	if (kp_output_open(&repetition->output, repetition->options, err))
		return -1;
	repetition->on_screen =
		kp_format_has(repetition->options->report.format, KP_FORMAT_HUMAN) &&
		kp_is_screen(repetition->output.stream);
	return kp_profile_init(&repetition->profile, err);
}

static void deinit(struct repetition *repetition)
{
	kp_interval_workers_deinit(&repetition->deputies);
	kp_session_close(repetition->session);
	kp_debug_search_deinit(&repetition->search);
	kp_profile_deinit(&repetition->profile);
	kp_output_deinit(&repetition->output);
	if (repetition->stream)
		munmap(repetition->stream, sizeof *repetition->stream);
}

int kp_run_intervals(struct kp_options *options)
{
	struct kp_error err;
	KP_AUTO(kp_command_deinit) struct kp_command command = { 0 };
	KP_AUTO(deinit) struct repetition repetition = { .options = options };
	enum kp_ending ending = KP_ENDING_TIME_UP;
	bool failed = init(&repetition, &err) ||
		      kp_fork_command(options, &repetition.output, &command, &err) ||
		      kp_choose_sampler(&options->request, &err) ||
		      sample(&repetition, &ending, &err) || finish(&repetition, ending, &err);
	return kp_run_status(&command, ending, failed ? &err : NULL);
}
