#include "report/commands/diff.h"

#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "report/output/text_table.h"
#include "report/summary_json.h"

enum {
	DEFAULT_ROWS = 15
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

static void note_unmatched_events(struct kp_notes *notes, const struct kp_profile *profile,
				  const struct kp_profile *other)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		uint8_t ignored;
		if (!kp_find_event(other, profile->events[i].name, &ignored))
			kp_notes_add(notes, NULL,
				     "%s is in only one of the profiles, and is left out.",
				     profile->events[i].name);
	}
}

struct kp_notes kp_notes_of_diff(const struct kp_comparison *comparison)
{
	struct kp_notes notes = { 0 };
	if (comparison->lumped)
		kp_notes_add(&notes, NULL,
			     KP_UNNAMED " is all of a module's functions that have no name: it was "
					"built anew, so their addresses cannot be matched.");
	for (int side = KP_SIDE_COUNT; side--;) {
		const struct kp_view *view = comparison->views[side];
		note_unmatched_events(&notes, view->profile, comparison->views[!side]->profile);
		KP_AUTO(kp_notes_deinit) struct kp_notes own = { 0 };
		KP_AUTO(kp_notes_deinit) struct kp_notes others = { 0 };
		kp_notes_on_sampling(&own, view);
		kp_notes_on_sampling(&others, comparison->views[!side]);
		notes.failed |= own.failed || others.failed;
		KP_EACH(note, &own.list) {
			bool shared = has_note(&others, note->text);
			if (!shared || side == KP_SIDE_NEW)
				kp_notes_push(&notes, note->urgent, note->advice, "%s: %s",
					      shared ? "Both" : side_names[side], note->text);
		}
	}
	return notes;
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
		const struct kp_field *field = comparison->grouping.fields[i];
		struct kp_cell cell = kp_change_cell(comparison, change, i);
		if (field->column.minor || field->match == KP_MATCH_BOUNDS ||
		    cell.type == KP_CELL_EMPTY)
			continue;
		fprintf(out, "%s%s %s", separator, field->column.name,
			cell.type == KP_CELL_TEXT ? cell.text : kp_format_cell(cell).text);
		separator = ", ";
	}
	return kp_close_memstream(out, &whole);
}

/* Returns 0 for a change that rounds to zero, so that it prints without a sign. */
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
		return kp_percent_cell(change->percent[KP_SIDE_OLD]);
	case NEW_COLUMN:
		return kp_percent_cell(change->percent[KP_SIDE_NEW]);
	case DELTA_COLUMN:
		return kp_percent_cell(delta_of(change, 0.001));
	case SIGNIFICANT_COLUMN:
		return kp_text_cell(change->significant ? "yes" : "no");
	default:
		return kp_change_cell(comparison, change, column - FIRST_FIELD_COLUMN);
	}
}

static struct json_object *summarise(const void *source)
{
	const struct kp_comparison *comparison = source;
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_diff(comparison);
	struct kp_json json = kp_json_object();
	kp_json_add(&json, "old", kp_summary(comparison->views[KP_SIDE_OLD]));
	kp_json_add(&json, "new", kp_summary(comparison->views[KP_SIDE_NEW]));
	kp_json_add_count(&json, "compared", comparison->compared);
	kp_json_add_count(&json, "significant", comparison->significant);
	kp_json_add(&json, "notes", kp_summarise_notes(&notes));
	return json.value;
}

static struct kp_rows rows_of(const struct kp_comparison *comparison)
{
	static const struct kp_column fixed_columns[FIRST_FIELD_COLUMN] = {
		[OLD_COLUMN] = { "old", KP_CELL_PERCENT, false },
		[NEW_COLUMN] = { "new", KP_CELL_PERCENT, false },
		[DELTA_COLUMN] = { "delta", KP_CELL_PERCENT, false },
		[SIGNIFICANT_COLUMN] = { "significant", KP_CELL_TEXT, false },
	};
	struct kp_rows rows = { .row_count = comparison->rows.count,
				.source = comparison,
				.cell = cell_at,
				.summarise = summarise };
	kp_rows_add_columns(&rows, fixed_columns, FIRST_FIELD_COLUMN);
	for (size_t i = 0; i < comparison->grouping.count; i++)
		rows.columns[rows.column_count++] = &comparison->grouping.fields[i]->column;
	return rows;
}

static void write_side(const struct kp_comparison *comparison, enum kp_side side,
		       struct kp_writer *writer)
{
	const struct kp_view *view = comparison->views[side];
	const struct kp_run *run = &view->profile->run;
	KP_AUTO_FREE char *events = kp_describe_events(view->profile);
	writer->failed |= !events;
	kp_writer_paragraph(
		writer, (struct kp_paragraph){ KP_STYLE_PLAIN, 0, 5 }, "%s: %s%s%s, %s, %s, %s",
		side_names[side], run->target, *run->host ? " on " : "", run->host, events ?: "",
		kp_format_time(run->duration).text, kp_counted(view->busy_hits, "busy hit").text);
}

static struct kp_number_text format_weight(const struct kp_profile_event *event, uint64_t weight)
{
	return kp_measures_time(event) ? kp_format_time(weight) : kp_format_count((double)weight);
}

/* Shares add up to 100, so they cannot show that everything became faster. */
static void write_totals(const struct kp_comparison *comparison, struct kp_writer *writer)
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
		bool is_cpu_time =
			event->kind == KP_EVENT_CPU_TIME && new->profile->event_count == 1;
		kp_writer_line(writer, KP_STYLE_PLAIN, "In all, %s went from %s to %s%s.",
			       is_cpu_time ? "CPU time" : event->name,
			       format_weight(event, before).text, format_weight(event, after).text,
			       change);
	}
}

static struct kp_cell cell_in(const struct kp_comparison *comparison,
			      const struct kp_change *change, const struct kp_field *field)
{
	for (size_t i = 0; i < comparison->grouping.count; i++) {
		if (comparison->grouping.fields[i] == field)
			return kp_change_cell(comparison, change, i);
	}
	return kp_empty_cell();
}

static const char *text_in(const struct kp_comparison *comparison, const struct kp_change *change,
			   const struct kp_field *field)
{
	struct kp_cell cell = cell_in(comparison, change, field);
	return cell.type == KP_CELL_TEXT ? cell.text : "";
}

/* As kp_view_assumed_suffix(), for a row that may stand for several functions. */
static const char *assumed_suffix(const struct kp_comparison *comparison,
				  const struct kp_change *change)
{
	bool assumed = strcmp(text_in(comparison, change, &kp_origin_field), "assumed") == 0 &&
		       strcmp(text_in(comparison, change, &kp_module_field), "[kernel]") != 0;
	return assumed ? " (assumed)" : "";
}

static void write_functions(const struct kp_comparison *comparison, struct kp_writer *writer)
{
	static const struct kp_text_column columns[] = {
		{ "Old", KP_COLUMN_NUMBER },
		{ "New", KP_COLUMN_NUMBER },
		{ "Change", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_LABEL },
		{ "Old hits", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ "New hits", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
		{ "Event", KP_COLUMN_NAME },
	};
	bool with_event = kp_grouping_has(&comparison->grouping, &kp_event_field);
	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	table.column_count -= !with_event;
	KP_EACH(change, &comparison->rows) {
		struct kp_number_text delta;
		double points = delta_of(change, 0.1);
		snprintf(delta.text, sizeof delta.text, points != 0 ? "%+.1f" : "%.1f", points);
		kp_text_table_percent(&table, change->percent[KP_SIDE_OLD]);
		kp_text_table_percent(&table, change->percent[KP_SIDE_NEW]);
		kp_text_table_number(&table, delta);
		kp_text_table_text(&table, !change->significant          ? "noise"
					   : kp_change_delta(change) > 0 ? "GREW"
									 : "SHRANK");
		kp_text_table_count(&table, change->hits[KP_SIDE_OLD]);
		kp_text_table_count(&table, change->hits[KP_SIDE_NEW]);
		kp_text_table_text(&table, text_in(comparison, change, &kp_module_field));
		kp_text_table_printf(&table, "%s%s",
				     text_in(comparison, change, &kp_function_field),
				     assumed_suffix(comparison, change));
		kp_text_table_mark(&table, cell_in(comparison, change, &kp_function_field).aliases,
				   change->significant);
		if (with_event)
			kp_text_table_text(&table, text_in(comparison, change, &kp_event_field));
	}
	kp_text_table_finish(&table);
}

static void write_rest(const struct kp_comparison *comparison, struct kp_writer *writer)
{
	if (comparison->rows.count < comparison->compared)
		kp_writer_paragraph(writer, (struct kp_paragraph){ 0 }, "(%zu more)",
				    comparison->compared - comparison->rows.count);
}

static void write_full(const struct kp_comparison *comparison, struct kp_writer *writer)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_diff(comparison);
	write_side(comparison, KP_SIDE_OLD, writer);
	write_side(comparison, KP_SIDE_NEW, writer);
	write_totals(comparison, writer);
	kp_write_notes(&notes, true, writer);
	kp_writer_section(
		writer, "Shares of %zu function%s; %zu changed by more than sampling noise",
		comparison->compared, kp_plural(comparison->compared), comparison->significant);
	write_functions(comparison, writer);
	write_rest(comparison, writer);
	kp_write_notes(&notes, false, writer);
}

int kp_write_diff(const struct kp_report *report, struct kp_comparison *comparison,
		  struct kp_writer *writer, struct kp_error *err)
{
	struct kp_format_input input = { comparison->views[KP_SIDE_NEW],
					 comparison->views[KP_SIDE_OLD],
					 .grouping = &report->grouping };
	if (kp_format_has(report->format, KP_FORMAT_VIEW))
		return report->format->draw(&input, writer, err);

	/* By default, no significant change is omitted. */
	size_t default_top = DEFAULT_ROWS;
	for (size_t i = 0; i < comparison->rows.count; i++)
		default_top = comparison->rows.items[i].significant ? KP_MAX(default_top, i + 1)
								    : default_top;
	kp_comparison_limit(comparison, kp_report_is_full(report) ? default_top : 0);
	if (kp_report_is_full(report)) {
		write_full(comparison, writer);
		return kp_writer_check(writer, err);
	}
	struct kp_rows rows = rows_of(comparison);
	if (kp_write_rows(report->format, &rows, writer, err))
		return -1;
	if (kp_format_has(report->format, KP_FORMAT_HUMAN))
		write_rest(comparison, writer);
	return 0;
}
