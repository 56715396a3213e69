#include "report/commands/diff.h"

#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "report/commands/summary_json.h"
#include "report/notes/event_notes.h"
#include "report/output/text_table.h"

enum {
	USUAL_ROWS = 15
};

enum {
	OLD_COLUMN,
	NEW_COLUMN,
	DELTA_COLUMN,
	SIGNIFICANT_COLUMN,
	FIRST_FIELD_COLUMN
};

static const char *const side_names[KP_SIDE_COUNT] = {
	[KP_SIDE_OLD] = "Old", [KP_SIDE_NEW] = "New"
};

static bool has_note(const struct kp_notes *notes, const char *text)
{
	KP_EACH(note, &notes->list) {
		if (strcmp(note->text, text) == 0)
			return true;
	}
	return false;
}

static void note_lone_events(struct kp_notes *notes, const struct kp_profile *profile,
			     const struct kp_profile *other)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		uint8_t ignored;
		if (!kp_find_event(other, profile->events[i].name, &ignored))
			kp_notes_add(notes, (struct kp_note){ 0 },
				     "%s is in only one of the profiles, and is left out.",
				     profile->events[i].name);
	}
}

int kp_notes_on_changes(struct kp_notes *notes, const struct kp_comparison *comparison,
			struct kp_error *err)
{
	*notes = (struct kp_notes){ 0 };
	if (comparison->lumped)
		kp_notes_add(notes, (struct kp_note){ 0 },
			     KP_UNNAMED " is all of a module's functions that have no name: it was "
					"built anew, so their addresses cannot be matched.");
	for (int side = KP_SIDE_COUNT; side--;) {
		const struct kp_view *view = comparison->views[side];
		note_lone_events(notes, view->profile, comparison->views[!side]->profile);
		KP_AUTO(kp_notes_deinit) struct kp_notes own = { 0 };
		KP_AUTO(kp_notes_deinit) struct kp_notes others = { 0 };
		if (kp_notes_on_sampling(&own, view, err) ||
		    kp_notes_on_sampling(&others, comparison->views[!side], err))
			return -1;
		KP_EACH(note, &own.list) {
			bool shared = has_note(&others, note->text);
			if (!shared || side == KP_SIDE_NEW)
				kp_notes_add(notes, *note, "%s: %s",
					     shared ? "Both" : side_names[side], note->text);
		}
	}
	return notes->failed ? kp_no_memory(err) : 0;
}

char *kp_describe_change(const struct kp_comparison *comparison, const struct kp_change *change)
{
	char *whole;
	size_t size;
	FILE *out = open_memstream(&whole, &size);
	if (!out)
		return NULL;
	const char *separator = "";
	for (size_t i = 0; i < comparison->grouping.count; i++) {
		const struct kp_column *column = &comparison->grouping.fields[i]->column;
		struct kp_cell cell = kp_change_cell(comparison, change, i);
		if (column->minor || cell.type == KP_CELL_EMPTY || !strcmp(column->name, "origin"))
			continue;
		fprintf(out, "%s%s %s", separator, column->name,
			cell.type == KP_CELL_TEXT ? cell.text : kp_format_cell(cell).text);
		separator = ", ";
	}
	return kp_finish_text(out, &whole);
}

/* Without a sign if it rounds to nothing. */
static double delta_of(const struct kp_change *change, double precision)
{
	return fabs(kp_change_delta(change)) < precision / 2 ? 0 : kp_change_delta(change);
}

static struct kp_cell cell_at(const void *source, size_t row, size_t column)
{
	const struct kp_comparison *comparison = source;
	const struct kp_change *change = &comparison->rows.items[row];
	switch (column) {
	case OLD_COLUMN:
		return (struct kp_cell){ KP_CELL_PERCENT, .percent = change->percent[KP_SIDE_OLD] };
	case NEW_COLUMN:
		return (struct kp_cell){ KP_CELL_PERCENT, .percent = change->percent[KP_SIDE_NEW] };
	case DELTA_COLUMN:
		return (struct kp_cell){ KP_CELL_PERCENT, .percent = delta_of(change, 0.001) };
	case SIGNIFICANT_COLUMN:
		return kp_text_cell(change->significant ? "yes" : "no");
	default:
		return kp_change_cell(comparison, change, column - FIRST_FIELD_COLUMN);
	}
}

static struct json_object *summarise(const void *source)
{
	const struct kp_comparison *comparison = source;
	KP_AUTO(kp_notes_deinit) struct kp_notes notes;
	struct kp_error ignored;
	if (kp_notes_on_changes(&notes, comparison, &ignored))
		return NULL;
	struct kp_json json = kp_json_object();
	kp_json_add(&json, "old", kp_summary(comparison->views[KP_SIDE_OLD]));
	kp_json_add(&json, "new", kp_summary(comparison->views[KP_SIDE_NEW]));
	kp_json_add(&json, "compared", json_object_new_uint64(comparison->compared));
	kp_json_add(&json, "significant", json_object_new_uint64(comparison->significant));
	kp_json_add(&json, "notes", kp_summarise_notes(&notes));
	return json.value;
}

static struct kp_rows sheet_of(const struct kp_comparison *comparison)
{
	static const struct kp_column figures[FIRST_FIELD_COLUMN] = {
		[OLD_COLUMN] = { "old", KP_CELL_PERCENT, false },
		[NEW_COLUMN] = { "new", KP_CELL_PERCENT, false },
		[DELTA_COLUMN] = { "delta", KP_CELL_PERCENT, false },
		[SIGNIFICANT_COLUMN] = { "significant", KP_CELL_TEXT, false },
	};
	struct kp_rows sheet = { .row_count = comparison->rows.count,
				 .source = comparison,
				 .cell = cell_at,
				 .summarise = summarise };
	for (size_t i = 0; i < FIRST_FIELD_COLUMN; i++)
		sheet.columns[sheet.column_count++] = &figures[i];
	for (size_t i = 0; i < comparison->grouping.count; i++)
		sheet.columns[sheet.column_count++] = &comparison->grouping.fields[i]->column;
	return sheet;
}

static void write_side(const struct kp_comparison *comparison, enum kp_side side,
		       struct kp_writer *page)
{
	const struct kp_view *view = comparison->views[side];
	const struct kp_run *run = &view->profile->run;
	KP_AUTO_FREE char *events = kp_describe_events(view->profile);
	page->failed |= !events;
	kp_writer_paragraph(page, (struct kp_paragraph){ KP_STYLE_PLAIN, 0, 5 },
			    "%s: %s%s%s, %s, %s, %s busy hit%s", side_names[side], run->target,
			    *run->host ? " on " : "", run->host, events ?: "",
			    kp_format_time(run->duration).text,
			    kp_format_count((double)view->busy_hits).text,
			    kp_plural(view->busy_hits));
}

/* Shares add up to 100, so they cannot show that everything became faster. */
static void write_totals(const struct kp_comparison *comparison, struct kp_writer *page)
{
	const struct kp_view *old = comparison->views[KP_SIDE_OLD];
	const struct kp_view *new = comparison->views[KP_SIDE_NEW];
	for (size_t i = 0; i < new->profile->event_count; i++) {
		const struct kp_profile_event *event = &new->profile->events[i];
		uint8_t counterpart;
		if (!kp_find_event(old->profile, event->name, &counterpart))
			continue;
		uint64_t before = old->totals[counterpart].weight;
		uint64_t after = new->totals[i].weight;
		char change[32] = "";
		if (before)
			snprintf(change, sizeof change, " (%+.1f%%)",
				 kp_percent(after, before) - 100);
		kp_writer_paragraph(page, (struct kp_paragraph){ KP_STYLE_PLAIN, 0, 2 },
				    "In all, %s went from %s to %s%s.",
				    event->kind == KP_EVENT_CPU_TIME &&
						    new->profile->event_count == 1
					    ? "CPU time"
					    : event->name,
				    (kp_measures_time(event) ? kp_format_time(before)
							     : kp_format_count((double)before))
					    .text,
				    (kp_measures_time(event) ? kp_format_time(after)
							     : kp_format_count((double)after))
					    .text,
				    change);
	}
}

static const char *text_in(const struct kp_comparison *comparison, const struct kp_change *change,
			   const char *column)
{
	for (size_t i = 0; i < comparison->grouping.count; i++) {
		struct kp_cell cell = kp_change_cell(comparison, change, i);
		if (cell.type == KP_CELL_TEXT &&
		    !strcmp(comparison->grouping.fields[i]->column.name, column))
			return cell.text;
	}
	return "";
}

/* See kp_view_name_is_in_doubt(). */
static bool is_in_doubt(const struct kp_comparison *comparison, const struct kp_change *change)
{
	return strcmp(text_in(comparison, change, "origin"), "assumed") == 0 &&
	       strcmp(text_in(comparison, change, "module"), "[kernel]") != 0;
}

static void write_functions(const struct kp_comparison *comparison, struct kp_writer *page)
{
	static const struct kp_text_table_column columns[] = {
		{ "Old", KP_COLUMN_NUMBER, false },     { "New", KP_COLUMN_NUMBER, false },
		{ "Change", KP_COLUMN_NUMBER, false },  { "", KP_COLUMN_LABEL, false },
		{ "Old hits", KP_COLUMN_NUMBER, true }, { "New hits", KP_COLUMN_NUMBER, true },
		{ "Module", KP_COLUMN_NAME, false },    { "Function", KP_COLUMN_NAME, false },
		{ "Event", KP_COLUMN_NAME, false },
	};
	bool with_event = kp_grouping_has(&comparison->grouping, "event");
	struct kp_text_table grid;
	kp_text_table_init(&grid, page, columns, KP_COUNT(columns) - !with_event);
	KP_EACH(change, &comparison->rows) {
		struct kp_number_text delta;
		double points = delta_of(change, 0.1);
		snprintf(delta.text, sizeof delta.text, points != 0 ? "%+.1f" : "%.1f", points);
		kp_text_table_number(&grid, kp_format_percent(change->percent[KP_SIDE_OLD]));
		kp_text_table_number(&grid, kp_format_percent(change->percent[KP_SIDE_NEW]));
		kp_text_table_number(&grid, delta);
		kp_text_table_printf(&grid, "%s",
				     !change->significant          ? "noise"
				     : kp_change_delta(change) > 0 ? "GREW"
								   : "SHRANK");
		kp_text_table_number(&grid,
				     kp_format_count((double)change->value[KP_SIDE_OLD].hits));
		kp_text_table_number(&grid,
				     kp_format_count((double)change->value[KP_SIDE_NEW].hits));
		kp_text_table_printf(&grid, "%s", text_in(comparison, change, "module"));
		kp_text_table_printf(&grid, "%s%s", text_in(comparison, change, "function"),
				     is_in_doubt(comparison, change) ? " (assumed)" : "");
		if (with_event)
			kp_text_table_printf(&grid, "%s", text_in(comparison, change, "event"));
	}
	kp_text_table_finish(&grid);
}

static void write_rest(const struct kp_comparison *comparison, struct kp_writer *page)
{
	if (comparison->rows.count < comparison->compared)
		kp_writer_paragraph(page, (struct kp_paragraph){ 0 }, "(%zu more)",
				    comparison->compared - comparison->rows.count);
}

static int write_full(const struct kp_comparison *comparison, struct kp_writer *page,
		      struct kp_error *err)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes;
	if (kp_notes_on_changes(&notes, comparison, err))
		return -1;
	write_side(comparison, KP_SIDE_OLD, page);
	write_side(comparison, KP_SIDE_NEW, page);
	write_totals(comparison, page);
	kp_write_notes(&notes, true, page);
	kp_writer_section(page, "Shares of %zu function%s; %zu changed by more than sampling noise",
			  comparison->compared, kp_plural(comparison->compared),
			  comparison->significant);
	write_functions(comparison, page);
	write_rest(comparison, page);
	kp_write_notes(&notes, false, page);
	return page->failed ? kp_no_memory(err) : 0;
}

int kp_write_diff(const struct kp_report *report, struct kp_comparison *comparison,
		  struct kp_writer *page, struct kp_error *err)
{
	if (report->format->draw)
		return report->format->draw(
			&(struct kp_format_input){ .view = comparison->views[KP_SIDE_NEW],
						   .old = comparison->views[KP_SIDE_OLD],
						   .grouping = &report->grouping },
			page, err);
	/* No change that is beyond noise is cut unasked. */
	size_t usual = USUAL_ROWS;
	for (size_t i = 0; i < comparison->rows.count; i++)
		usual = comparison->rows.items[i].significant ? KP_MAX(usual, i + 1) : usual;
	kp_comparison_limit(comparison, kp_report_is_full(report) ? usual : 0);
	if (kp_report_is_full(report))
		return write_full(comparison, page, err);
	struct kp_rows sheet = sheet_of(comparison);
	if (report->format->write(&sheet, page, err))
		return -1;
	if (report->format->for_people)
		write_rest(comparison, page);
	return 0;
}
