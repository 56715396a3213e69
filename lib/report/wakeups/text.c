/* The report on waits that people read. */
#include "base/macros.h"
#include "report/output/text_table.h"
#include "report/wakeups/rows.h"

enum {
	USUAL_ROWS = 20,
	MOST_FRAMES = 32,
	STACK_INDENT = 4,
};

/* To three figures, since a wait may be microseconds or hours. */
static struct kp_number_text figure_span(uint64_t time)
{
	static const struct {
		uint64_t size;
		const char *name;
	} units[] = { { KP_MICROSECOND, "us" }, { KP_MILLISECOND, "ms" }, { KP_SECOND, "s" } };
	size_t unit = 0;
	while (unit + 1 < KP_COUNT(units) && time + units[unit].size / 2 >= units[unit + 1].size)
		unit++;
	double amount = (double)time / (double)units[unit].size;
	int places = !unit || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
	struct kp_number_text figure;
	snprintf(figure.text, sizeof figure.text, "%.*f %s", places, amount, units[unit].name);
	return figure;
}

void kp_write_wakeups_heading(const void *source, struct kp_writer *page)
{
	const struct kp_wakeups *wakeups = source;
	const struct kp_waits *waits = wakeups->waits;
	const struct kp_run *run = &wakeups->view.profile->run;
	kp_write_title(run, page);
	kp_writer_line(page, KP_STYLE_PLAIN, "Watched: %s, %s, %s", run->target,
		       kp_format_time(run->duration).text,
		       kp_counted(waits->wakeups, "wakeup").text);
	if (waits->options->shortest)
		kp_writer_line(page, KP_STYLE_PLAIN, "Left out: %s under %s",
			       kp_counted(waits->too_short, "wait").text,
			       figure_span(waits->options->shortest).text);
}

static void add_party(struct kp_text_table *grid, struct kp_wait_end party)
{
	kp_text_table_text(grid, party.name);
	kp_text_table_number(grid, kp_format_cell(party.tid));
}

static void add_times(struct kp_text_table *grid, const struct kp_wait_row *row)
{
	kp_text_table_number(grid, figure_span(row->blocked));
	kp_text_table_number(grid, figure_span(row->blocked_max));
	if (row->wakeups) {
		kp_text_table_number(grid, figure_span(row->delay));
		kp_text_table_number(grid, figure_span(row->delay_max));
	}
	kp_text_table_end_row(grid);
}

/* Adds the rows from `first` to `end`, and sums those that are cut. */
static void add_rows(struct kp_text_table *grid, const struct kp_wakeups *wakeups, size_t first,
		     size_t end)
{
	size_t shown = first + KP_MIN(end - first, wakeups->view.options->top ?: USUAL_ROWS);
	struct kp_wait_row rest = { 0 };
	for (size_t i = first; i < end; i++) {
		const struct kp_wait_row *row = kp_waits_row(wakeups->waits, i);
		if (i >= shown) {
			kp_wait_row_add(&rest, row);
			continue;
		}
		kp_text_table_count(grid, row->wakeups);
		add_party(grid, kp_sleeper_of(wakeups, &row->pair));
		add_party(grid, kp_waker_of(wakeups, &row->pair));
		add_times(grid, row);
	}
	if (shown == end)
		return;
	kp_text_table_count(grid, rest.wakeups);
	kp_text_table_printf(grid, "(%zu more)", end - shown);
	kp_text_table_text(grid, "");
	add_party(grid,
		  (struct kp_wait_end){ rest.wakeups ? "" : KP_STILL_BLOCKED, kp_empty_cell() });
	add_times(grid, &rest);
}

static void write_rows(const struct kp_wakeups *wakeups, struct kp_writer *page)
{
	static const struct kp_text_column columns[] = {
		{ "Count", KP_COLUMN_NUMBER },     { "Thread", KP_COLUMN_NAME },
		{ "TID", KP_COLUMN_NUMBER },       { "Waker", KP_COLUMN_LABEL },
		{ "TID", KP_COLUMN_NUMBER },       { "Blocked", KP_COLUMN_NUMBER },
		{ "Max", KP_COLUMN_NUMBER },       { "Delay", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ "Max delay", KP_COLUMN_NUMBER },
	};
	const struct kp_waits *waits = wakeups->waits;
	if (!waits->rows.count)
		return;
	size_t woken = 0;
	while (woken < waits->rows.count && kp_waits_row(waits, woken)->wakeups)
		woken++;
	struct kp_text_table grid = KP_TEXT_TABLE(page, columns);
	add_rows(&grid, wakeups, 0, woken);
	add_rows(&grid, wakeups, woken, waits->rows.count);
	fputc('\n', page->out);
	kp_text_table_finish(&grid);
}

/* The classes in which there is no wait are left out, since outliers lie far from the rest. */
static void write_histogram(const char *title, const uint64_t *counts, uint64_t total,
			    struct kp_writer *page)
{
	static const struct kp_text_column columns[] = {
		{ "From", KP_COLUMN_NUMBER },
		{ "To", KP_COLUMN_NUMBER },
		{ "Waits", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_BAR },
	};
	if (!total)
		return;
	kp_writer_section(page, "%s", title);
	struct kp_text_table grid = KP_TEXT_TABLE(page, columns);
	for (size_t i = 0; i < KP_WAIT_CLASSES; i++) {
		if (!counts[i])
			continue;
		kp_text_table_number(&grid, figure_span(kp_wait_class_start(i)));
		kp_text_table_number(&grid, figure_span(kp_wait_class_start(i + 1)));
		kp_text_table_count(&grid, counts[i]);
		kp_text_table_bar(&grid, kp_percent(counts[i], total));
	}
	kp_text_table_finish(&grid);
}

static void write_stack(const struct kp_wakeups *wakeups, const char *title, const kp_sites *stack,
			struct kp_writer *page)
{
	static const struct kp_text_column columns[] = { { "Module", KP_COLUMN_NAME },
							 { "Function", KP_COLUMN_NAME } };
	const struct kp_view *view = &wakeups->view;
	if (!stack->count)
		return;
	kp_writer_paragraph(page, (struct kp_paragraph){ KP_STYLE_FAINT, 2, 2 }, "%s", title);
	struct kp_text_table grid = KP_TEXT_TABLE(page, columns);
	grid.indent = STACK_INDENT;
	grid.untitled = true;
	for (size_t i = 0; i < stack->count && i < MOST_FRAMES; i++) {
		struct kp_bin bin = kp_wait_frame(wakeups, &stack->items[i]);
		kp_text_table_text(&grid, kp_bin_is_marker(view->profile, &bin)
						  ? ""
						  : kp_view_module_name(view, &bin));
		kp_text_table_printf(&grid, "%s%s", kp_view_function_name(view, &bin),
				     kp_view_assumed_suffix(view, &bin));
	}
	if (stack->count > MOST_FRAMES) {
		kp_text_table_text(&grid, "");
		kp_text_table_printf(&grid, "(%zu more)", stack->count - MOST_FRAMES);
	}
	kp_text_table_finish(&grid);
}

struct mention {
	char text[KP_NAME_SIZE + sizeof(struct kp_number_text) + sizeof " ()"];
};

static struct mention mention(struct kp_wait_end party)
{
	struct mention mention;
	snprintf(mention.text, sizeof mention.text,
		 party.tid.type == KP_CELL_EMPTY ? "%s" : "%s (%s)", party.name,
		 kp_format_cell(party.tid).text);
	return mention;
}

static void write_wait(const struct kp_wakeups *wakeups, const struct kp_long_wait *kept,
		       struct kp_writer *page)
{
	const struct kp_wait *wait = &kept->wait;
	struct mention sleeper = mention(kp_sleeper_of(wakeups, &wait->pair));
	const char *bound = wait->partial ? "at least " : "";
	if (wait->ended)
		kp_writer_line(page, KP_STYLE_PLAIN, "At %.3f s, %s: %s%s until %s, ran %s later",
			       kp_seconds(wait->began), sleeper.text, bound,
			       figure_span(wait->blocked).text,
			       mention(kp_waker_of(wakeups, &wait->pair)).text,
			       figure_span(wait->delay).text);
	else if (kept->others)
		kp_writer_line(page, KP_STYLE_PLAIN, "%s: %s%s; and %zu more at the same place",
			       sleeper.text, bound, figure_span(wait->blocked).text, kept->others);
	else
		kp_writer_line(page, KP_STYLE_PLAIN, "%s: %s%s", sleeper.text, bound,
			       figure_span(wait->blocked).text);
	write_stack(wakeups, "Slept in", &wait->sleeper_stack, page);
	write_stack(wakeups, "Woken from", &wait->waker_stack, page);
}

static void write_waits(const struct kp_wakeups *wakeups, const char *title,
			const kp_long_waits *list, struct kp_writer *page)
{
	KP_EACH(kept, list) {
		if (kept == list->items)
			kp_writer_section(page, "%s", title);
		else
			fputc('\n', page->out);
		write_wait(wakeups, kept, page);
	}
}

void kp_write_wakeups_text(const struct kp_wakeups *wakeups, struct kp_writer *page)
{
	const struct kp_waits *waits = wakeups->waits;
	kp_write_wakeups_heading(wakeups, page);
	kp_write_notes(wakeups->notes, true, page);
	write_rows(wakeups, page);
	write_histogram("Time blocked", waits->blocked_histogram, waits->wakeups, page);
	write_histogram("Delay from wakeup to running", waits->delay_histogram, waits->wakeups,
			page);
	write_waits(wakeups, "Longest waits of each kind", &waits->longest, page);
	write_waits(wakeups, "Still blocked at the end", &waits->unfinished, page);
	kp_write_notes(wakeups->notes, false, page);
}
