#include "report/commands/interval_screen.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/text/section.h"
#include "report/text/system_stats.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

enum {
	PROCESS_SHARE = 4, /* one part in this many of the lines */
	/* What a table takes besides its rows: a blank line, the names, and the sum of the rest. */
	TABLE_FRAME = 3,
};

/* The screen is written to memory first, so that each part can be given the lines that are left. */
struct draft {
	struct kp_writer page;
	char *text;
	size_t size, height;
	struct kp_view view;
	struct kp_view_options options;
};

static size_t lines_left(struct draft *draft)
{
	draft->page.failed |= fflush(draft->page.out) != 0;
	size_t lines = 0;
	for (size_t i = 0; i < draft->size; i++)
		lines += draft->text[i] == '\n';
	return kp_sub_sat(draft->height, lines);
}

static void allow_rows(struct draft *draft, const struct kp_view *asked, size_t rows)
{
	draft->options.top = KP_MIN(KP_MAX(rows, (size_t)1), asked->options->top ?: UINT64_MAX);
}

static void write_top(const struct kp_view *view, const char *advice, struct kp_writer *page)
{
	const struct kp_run *run = &view->profile->run;
	time_t seconds = kp_timespec(run->started + run->duration).tv_sec;
	struct tm parts;
	char clock[sizeof "23:59:59"] = "";
	if (localtime_r(&seconds, &parts))
		strftime(clock, sizeof clock, "%T", &parts);
	kp_writer_line(page, KP_STYLE_STRONG, "kprof: %s at %s; %s", run->host, clock, advice);
	kp_write_sampled(view, page);
	kp_write_cpu_summary(view->profile, page);

	KP_AUTO(kp_notes_deinit) struct kp_notes notes = { 0 };
	kp_notes_on_unsampled(&notes, view);
	kp_notes_on_losses(&notes, view->profile);
	kp_notes_on_coverage(&notes, &view->profile->coverage);
	kp_notes_on_warnings(&notes, view->profile);
	page->failed |= notes.failed;
	KP_EACH(note, &notes.list)
		kp_writer_line(page, KP_STYLE_WARNING, "%s", note->text);
}

static void write_body(struct draft *draft, const struct kp_report *report,
		       const struct kp_view *view)
{
	size_t events = view->profile->event_count;
	if (report->grouping.count || report->view.zooms.count || events > 1) {
		allow_rows(draft, view, kp_sub_sat(lines_left(draft), TABLE_FRAME) / events);
		struct kp_error ignored;
		fputc('\n', draft->page.out);
		draft->page.failed |=
			kp_report_write_table(report, &draft->view, &draft->page, &ignored) != 0;
		return;
	}
	struct kp_section section = { .view = &draft->view, .page = &draft->page };
	allow_rows(draft, view, lines_left(draft) / PROCESS_SHARE);
	kp_write_processes(&section);
	allow_rows(draft, view, kp_sub_sat(lines_left(draft), TABLE_FRAME + 1));
	kp_write_hottest_functions(&section);
}

int kp_draw_screen(const struct kp_report *report, const struct kp_view *view, size_t height,
		   const char *advice, struct kp_writer *page, struct kp_error *err)
{
	/* The last line is for the cursor, or the screen would scroll. */
	struct draft draft = { .page = *page,
			       .height = kp_sub_sat(height, 1),
			       .view = *view,
			       .options = *view->options };
	draft.view.options = &draft.options;
	draft.page.out = open_memstream(&draft.text, &draft.size);
	if (!draft.page.out)
		return kp_no_memory(err);
	write_top(view, advice, &draft.page);
	write_body(&draft, report, view);
	KP_AUTO_FREE char *text = kp_finish_text(draft.page.out, &draft.text);
	if (!text || draft.page.failed)
		return kp_no_memory(err);

	fputs(CURSOR_HOME, page->out);
	char *rest = text;
	for (const char *line; draft.height-- && (line = kp_next_line(&rest));)
		fprintf(page->out, ERASE_LINE "%s\n", line);
	fputs(ERASE_BELOW, page->out);
	return 0;
}
