/* text.c - the text report of kprof wakeups. */
#include "base/macros.h"
#include "report/output/text_table.h"
#include "report/wakeups/rows.h"

enum {
	DEFAULT_ROWS = 20,
	MAX_FRAMES = 32,
	STACK_INDENT = 4,
};

/* Formats to three significant digits, since a wait may last microseconds or hours. */
static struct kp_number_text format_span(uint64_t time)
{
	static const struct {
		uint64_t size;
		const char *name;
	} units[] = { { KP_MICROSECOND, "us" }, { KP_MILLISECOND, "ms" }, { KP_SECOND, "s" } };
	size_t unit = 0;
	while (unit + 1 < KP_COUNT(units) && time + units[unit].size / 2 >= units[unit + 1].size)
		unit++;
	double value = (double)time / (double)units[unit].size;
	int places = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	struct kp_number_text number;
	snprintf(number.text, sizeof number.text, "%.*f %s", places, value, units[unit].name);
	return number;
}

void kp_write_wakeups_heading(const void *source, struct kp_writer *writer)
{
	const struct kp_wakeups *wakeups = source;
	const struct kp_waits *waits = wakeups->waits;
	const struct kp_run *run = &wakeups->view.profile->run;
	kp_write_title(wakeups->view.profile, writer);
	kp_writer_line(writer, KP_STYLE_PLAIN, "Watched: %s, %s, %s", run->target,
		       kp_format_time(run->duration).text,
		       kp_counted(waits->wakeups, "wakeup").text);
	if (waits->options->min_length)
		kp_writer_line(writer, KP_STYLE_PLAIN, "Left out: %s under %s",
			       kp_counted(waits->too_short, "wait").text,
			       format_span(waits->options->min_length).text);
}

static void add_wait_end(struct kp_text_table *table, struct kp_wait_end end)
{
	kp_text_table_text(table, end.name);
	kp_text_table_number(table, kp_format_cell(end.tid));
}

static void add_times(struct kp_text_table *table, const struct kp_wait_row *row)
{
	kp_text_table_number(table, format_span(row->blocked));
	kp_text_table_number(table, format_span(row->blocked_max));
	if (row->wakeups) {
		kp_text_table_number(table, format_span(row->delay));
		kp_text_table_number(table, format_span(row->delay_max));
	}
	kp_text_table_end_row(table);
}

/* Adds the rows from `first` to `end`. The rows beyond --top are summed into one. */
static void add_rows(struct kp_text_table *table, const struct kp_wakeups *wakeups, size_t first,
		     size_t end)
{
	size_t shown = first + KP_MIN(end - first, wakeups->view.options->top ?: DEFAULT_ROWS);
	struct kp_wait_row rest = { 0 };
	for (size_t i = first; i < end; i++) {
		const struct kp_wait_row *row = kp_waits_row(wakeups->waits, i);
		if (i >= shown) {
			kp_wait_row_add(&rest, row);
			continue;
		}
		kp_text_table_count(table, row->wakeups);
		add_wait_end(table, kp_sleeper_of(wakeups, &row->pair));
		add_wait_end(table, kp_waker_of(wakeups, &row->pair));
		add_times(table, row);
	}
	if (shown == end)
		return;
	kp_text_table_count(table, rest.wakeups);
	kp_text_table_printf(table, "(%zu more)", end - shown);
	kp_text_table_text(table, "");
	add_wait_end(table,
		     (struct kp_wait_end){ rest.wakeups ? "" : KP_STILL_BLOCKED, kp_empty_cell() });
	add_times(table, &rest);
}

static void write_rows(const struct kp_wakeups *wakeups, struct kp_writer *writer)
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
	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	add_rows(&table, wakeups, 0, woken);
	add_rows(&table, wakeups, woken, waits->rows.count);
	fputc('\n', writer->out);
	kp_text_table_finish(&table);
}

/* Empty classes are left out, since outliers lie far from the other waits. */
static void write_histogram(const char *title, const uint64_t *counts, uint64_t total,
			    struct kp_writer *writer)
{
	static const struct kp_text_column columns[] = {
		{ "From", KP_COLUMN_NUMBER },
		{ "To", KP_COLUMN_NUMBER },
		{ "Waits", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_BAR },
	};
	if (!total)
		return;
	kp_writer_section(writer, "%s", title);
	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	for (size_t i = 0; i < KP_WAIT_CLASSES; i++) {
		if (!counts[i])
			continue;
		kp_text_table_number(&table, format_span(kp_wait_class_start(i)));
		kp_text_table_number(&table, format_span(kp_wait_class_start(i + 1)));
		kp_text_table_count(&table, counts[i]);
		kp_text_table_bar(&table, kp_percent(counts[i], total));
	}
	kp_text_table_finish(&table);
}

static void write_stack(const struct kp_wakeups *wakeups, const char *title, const kp_sites *stack,
			struct kp_writer *writer)
{
	static const struct kp_text_column columns[] = { { "Module", KP_COLUMN_NAME },
							 { "Function", KP_COLUMN_NAME } };
	const struct kp_view *view = &wakeups->view;
	if (!stack->count)
		return;
	kp_writer_paragraph(writer, (struct kp_paragraph){ KP_STYLE_FAINT, 2, 2 }, "%s", title);
	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	table.indent = STACK_INDENT;
	table.untitled = true;
	for (size_t i = 0; i < stack->count && i < MAX_FRAMES; i++) {
		struct kp_bin bin = kp_wait_frame(wakeups, &stack->items[i]);
		kp_text_table_text(&table, kp_bin_is_marker(view->profile, &bin)
						   ? ""
						   : kp_view_module_name(view, &bin));
		kp_text_table_printf(&table, "%s%s", kp_view_function_name(view, &bin),
				     kp_view_assumed_suffix(view, &bin));
		kp_text_table_mark(&table, kp_view_aliases(view, &bin), false);
	}
	if (stack->count > MAX_FRAMES) {
		kp_text_table_text(&table, "");
		kp_text_table_printf(&table, "(%zu more)", stack->count - MAX_FRAMES);
	}
	kp_text_table_finish(&table);
}

struct end_name {
	char text[KP_NAME_SIZE + sizeof(struct kp_number_text) + sizeof " ()"];
};

static struct end_name end_name(struct kp_wait_end end)
{
	struct end_name end_name;
	snprintf(end_name.text, sizeof end_name.text,
		 end.tid.type == KP_CELL_EMPTY ? "%s" : "%s (%s)", end.name,
		 kp_format_cell(end.tid).text);
	return end_name;
}

static void write_wait(const struct kp_wakeups *wakeups, const struct kp_long_wait *kept,
		       struct kp_writer *writer)
{
	const struct kp_wait *wait = &kept->wait;
	struct end_name sleeper = end_name(kp_sleeper_of(wakeups, &wait->pair));
	const char *bound = wait->partial ? "at least " : "";
	if (wait->ended)
		kp_writer_line(writer, KP_STYLE_PLAIN, "At %.3f s, %s: %s%s until %s, ran %s later",
			       kp_seconds(wait->began), sleeper.text, bound,
			       format_span(wait->blocked).text,
			       end_name(kp_waker_of(wakeups, &wait->pair)).text,
			       format_span(wait->delay).text);
	else if (kept->others)
		kp_writer_line(writer, KP_STYLE_PLAIN, "%s: %s%s; and %zu more at the same place",
			       sleeper.text, bound, format_span(wait->blocked).text, kept->others);
	else
		kp_writer_line(writer, KP_STYLE_PLAIN, "%s: %s%s", sleeper.text, bound,
			       format_span(wait->blocked).text);
	write_stack(wakeups, "Slept in", &wait->sleeper_stack, writer);
	write_stack(wakeups, "Woken from", &wait->waker_stack, writer);
}

static void write_waits(const struct kp_wakeups *wakeups, const char *title,
			const kp_long_waits *list, struct kp_writer *writer)
{
	KP_EACH(kept, list) {
		if (kept == list->items)
			kp_writer_section(writer, "%s", title);
		else
			fputc('\n', writer->out);
		write_wait(wakeups, kept, writer);
	}
}

void kp_write_wakeups_text(const struct kp_wakeups *wakeups, struct kp_writer *writer)
{
	const struct kp_waits *waits = wakeups->waits;
	kp_write_wakeups_heading(wakeups, writer);
	kp_write_notes(wakeups->notes, true, writer);
	write_rows(wakeups, writer);
	write_histogram("Time blocked", waits->blocked_histogram, waits->wakeups, writer);
	write_histogram("Delay from wakeup to running", waits->delay_histogram, waits->wakeups,
			writer);
	write_waits(wakeups, "Longest waits of each kind", &waits->longest, writer);
	write_waits(wakeups, "Still blocked at the end", &waits->unfinished, writer);
	kp_write_notes(wakeups->notes, false, writer);
}
