#include "report/commands/interval_rows.h"

#include "base/clock.h"
#include "base/macros.h"
#include "report/summary_json.h"

/* The text format keeps its columns from one interval to the next, so their widths are set. */
enum {
	USUAL_ROWS = 20,
	FIGURE_WIDTH = 7,
	NAME_WIDTH = 16,
	FUNCTION_WIDTH = 24,
	ADDRESS_WIDTH = 18,
};

/* Some columns of a table, and then the time. */
struct stamped {
	struct kp_rows table;
	size_t columns[KP_MAX_COLUMNS], column_count;
	uint64_t time;
	struct kp_number_text rest; /* what the row for those that were cut is called */
};

int kp_interval_output_check(const struct kp_report *report, struct kp_error *err)
{
	if (report->view.annotate)
		return kp_fail(err, 0, "-I cannot go with --annotate");
	if (kp_format_has(report->format, KP_FORMAT_ROWS))
		return 0;
	kp_describe(err, 0, "-I cannot go with --format %s, which has no rows",
		    report->format->name);
	kp_hint_formats(err, "The formats that repeat are:", KP_FORMAT_ROWS);
	return -1;
}

uint64_t kp_interval_output_fewest_hits(const struct kp_report *report,
					const struct kp_profile *profile)
{
	const struct kp_grouping *grouping = &report->grouping;
	if (kp_grouping_has(grouping, &kp_caller_field))
		return 0;
	if (grouping->count && !kp_grouping_has(grouping, &kp_function_field) &&
	    !report->view.zooms.count)
		return UINT64_MAX;
	/* The text format says how many rows it cut. */
	bool by_function = !grouping->count || kp_grouping_has(grouping, &kp_function_field);
	return by_function && !profile->has_stacks &&
			       !kp_format_has(report->format, KP_FORMAT_HUMAN)
		       ? report->view.min_hits
		       : 0;
}

struct kp_cell kp_interval_output_time(uint64_t time)
{
	return kp_decimal_cell((time + KP_MILLISECOND / 2) / KP_MILLISECOND, 3);
}

static struct kp_cell cell_at(const void *source, size_t row, size_t column)
{
	const struct stamped *stamped = source;
	const struct kp_rows *table = &stamped->table;
	if (column == stamped->column_count)
		return kp_interval_output_time(stamped->time);
	if (row < table->row_count)
		return table->cell(table->source, row, stamped->columns[column]);
	const struct kp_cell rest[] = { kp_number_cell(KP_CELL_COUNT, table->omitted.hits),
					kp_percent_cell(table->omitted.percent),
					kp_text_cell(stamped->rest.text) };
	return column < KP_COUNT(rest) ? rest[column] : kp_empty_cell();
}

static uint8_t width_of(const struct kp_column *column)
{
	if (column->type == KP_CELL_ADDRESS)
		return ADDRESS_WIDTH;
	if (column->type != KP_CELL_TEXT || column->minor)
		return FIGURE_WIDTH;
	return column == &kp_function_field.column ? FUNCTION_WIDTH : NAME_WIDTH;
}

/* People are spared the minor columns. */
static struct kp_rows stamp(struct stamped *stamped, bool for_people)
{
	static const struct kp_column time = { "time", KP_CELL_DECIMAL, false };
	const struct kp_rows *table = &stamped->table;
	struct kp_rows sheet = { .row_count =
					 table->row_count + (for_people && table->omitted.count),
				 .source = stamped,
				 .cell = cell_at,
				 .verbatim = true };
	for (size_t i = 0; i < table->column_count; i++) {
		const struct kp_column *column = table->columns[i];
		if (for_people && column->minor)
			continue;
		stamped->columns[stamped->column_count++] = i;
		sheet.columns[sheet.column_count++] = column;
	}
	sheet.columns[sheet.column_count++] = &time;
	for (size_t i = 0; i < sheet.column_count; i++)
		sheet.widths[i] = width_of(sheet.columns[i]);
	snprintf(stamped->rest.text, sizeof stamped->rest.text, "(%zu more)", table->omitted.count);
	return sheet;
}

int kp_interval_output_write(struct kp_interval_output *stream, const struct kp_report *report,
			     const struct kp_view *view, uint64_t time, struct kp_writer *page,
			     struct kp_error *err)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups table = { 0 };
	if (kp_report_groups(report, view, &table, err))
		return -1;
	bool human = kp_format_has(report->format, KP_FORMAT_HUMAN);
	kp_groups_limit(&table, human ? USUAL_ROWS : 0);

	struct stamped stamped = { .table = kp_groups_rows(&table), .time = time };
	struct kp_rows sheet = stamp(&stamped, human);
	sheet.continued = stream->intervals;
	sheet.unfinished = true;
	sheet.earlier_rows = stream->rows;
	if (kp_write_rows(report->format, &sheet, page, err))
		return -1;

	const struct kp_profile *profile = view->profile;
	stream->started = stream->started ?: profile->run.started;
	stream->duration += profile->run.duration;
	stream->intervals++;
	stream->rows += sheet.row_count;
	for (size_t i = 0; i < profile->event_count; i++)
		stream->hits += view->totals[i].hits;
	stream->lost += kp_profile_lost(profile);
	stream->unsampled += profile->coverage.unsampled;
	return 0;
}

struct totals {
	const struct kp_interval_output *stream;
	struct kp_run run;
};

static struct json_object *summarise(const void *source)
{
	const struct totals *totals = source;
	struct kp_json json = kp_summarise_run(&totals->run);
	kp_json_add_count(&json, "intervals", totals->stream->intervals);
	kp_json_add_count(&json, "hits", totals->stream->hits);
	kp_json_add_count(&json, "lost", totals->stream->lost);
	kp_json_add_ms(&json, "unsampled_ms", totals->stream->unsampled);
	return json.value;
}

int kp_interval_output_end(const struct kp_interval_output *stream, const struct kp_report *report,
			   const struct kp_run *run, struct kp_writer *page, struct kp_error *err)
{
	struct totals totals = { stream, *run };
	totals.run.started = stream->started;
	totals.run.duration = stream->duration;
	struct kp_rows empty = { .source = &totals, .summarise = summarise, .continued = true };
	return kp_write_rows(report->format, &empty, page, err);
}
