/* interval_screen.c - draw one interval of -I as a full screen. */
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/commands/interval.h"
#include "report/text/section.h"
#include "report/text/system_stats.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

enum {
	PROCESS_SHARE = 4, /* processes get 1/4 of the lines */
	/* The lines of a table that are not rows: a blank line, the titles and "(N more)". */
	TABLE_FRAME = 3,
};

/* The screen is drafted in memory, so that each part can be fitted to the lines that are left. */
struct draft {
	struct kp_writer writer;
	char *text;
	size_t size, height;
	struct kp_view view;
	struct kp_view_options options;
};

static size_t lines_left(struct draft *draft)
{
	draft->writer.failed |= fflush(draft->writer.out) != 0;
	size_t lines = 0;
	for (size_t i = 0; i < draft->size; i++)
		lines += draft->text[i] == '\n';
	return kp_sub_sat(draft->height, lines);
}

static void allow_rows(struct draft *draft, const struct kp_view *asked, size_t count)
{
	draft->options.top = KP_MIN(KP_MAX(count, (size_t)1), asked->options->top ?: UINT64_MAX);
}

static void write_top(const struct kp_view *view, const char *advice, struct kp_writer *writer)
{
	const struct kp_run *run = &view->profile->run;
	time_t seconds = kp_timespec(run->started + run->duration).tv_sec;
	struct tm parts;
	char clock[sizeof "23:59:59"] = "";
	if (localtime_r(&seconds, &parts))
		strftime(clock, sizeof clock, "%T", &parts);
	kp_writer_line(writer, KP_STYLE_STRONG, "kprof: %s at %s; %s", run->host, clock, advice);
	kp_write_sampled(view, writer);
	kp_write_cpu_summary(view->profile, writer);

	KP_AUTO(kp_notes_deinit) struct kp_notes notes = { 0 };
	kp_notes_on_unsampled(&notes, view);
	kp_notes_on_losses(&notes, view->profile);
	kp_notes_on_coverage(&notes, view->profile);
	kp_notes_on_throttling(&notes, view);
	kp_notes_on_warnings(&notes, view->profile);
	writer->failed |= notes.failed;
	KP_EACH(note, &notes.list)
		kp_writer_line(writer, KP_STYLE_WARNING, "%s", note->text);
}

static void write_body(struct draft *draft, const struct kp_report *report,
		       const struct kp_view *view)
{
	size_t events = view->profile->event_count;
	if (report->grouping.count || report->view.zooms.count || events > 1) {
		allow_rows(draft, view, kp_sub_sat(lines_left(draft), TABLE_FRAME) / events);
		struct kp_error ignored;
		fputc('\n', draft->writer.out);
		draft->writer.failed |=
			kp_report_write_table(report, &draft->view, &draft->writer, &ignored) != 0;
		return;
	}
	struct kp_section section = { .view = &draft->view, .writer = &draft->writer };
	allow_rows(draft, view, lines_left(draft) / PROCESS_SHARE);
	kp_write_processes(&section);
	allow_rows(draft, view, kp_sub_sat(lines_left(draft), TABLE_FRAME + 1));
	kp_write_hottest_functions(&section);
}

int kp_draw_screen(const struct kp_report *report, const struct kp_view *view, size_t height,
		   const char *advice, struct kp_writer *writer, struct kp_error *err)
{
	/* The last line is for the cursor, or the screen would scroll. */
	struct draft draft = { .writer = *writer,
			       .height = kp_sub_sat(height, 1),
			       .view = *view,
			       .options = *view->options };
	draft.view.options = &draft.options;
	draft.writer.out = open_memstream(&draft.text, &draft.size);
	if (!draft.writer.out)
		return kp_no_memory(err);
	write_top(view, advice, &draft.writer);
	write_body(&draft, report, view);
	KP_AUTO_FREE char *text = kp_close_memstream(draft.writer.out, &draft.text);
	if (!text || draft.writer.failed)
		return kp_no_memory(err);

	fputs(CURSOR_HOME, writer->out);
	char *rest = text;
	for (const char *line; draft.height-- && (line = kp_next_line(&rest));)
		fprintf(writer->out, ERASE_LINE "%s\n", line);
	fputs(ERASE_BELOW, writer->out);
	return 0;
}
