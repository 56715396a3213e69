/* interval_rows.c - stream the rows of -I. Each row ends with the time that its interval ended. */
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/commands/interval.h"
#include "report/summary_json.h"

/* The text format has fixed widths, so that the columns of all intervals line up. */
enum {
	DEFAULT_ROWS = 20,
	NUMBER_WIDTH = 7,
	NAME_WIDTH = 20,
	LONG_NAME_WIDTH = 40,
	ADDRESS_WIDTH = 18,
};

/* Some columns of the inner rows, and then a time column. */
struct timed {
	struct kp_rows inner;
	size_t columns[KP_MAX_COLUMNS], column_count;
	uint64_t time;
	struct kp_number_text rest; /* the label of the row that sums the omitted rows */
};

int kp_interval_output_check(const struct kp_report *report, struct kp_error *err)
{
	if (report->view.annotate)
		return kp_fail(err, 0, "-I cannot go with --annotate");
	if (kp_format_has(report->format, KP_FORMAT_ROWS))
		return 0;
	kp_error_set(err, 0, "-I cannot go with --format %s, which has no rows",
		     report->format->name);
	kp_hint_formats(err, "The formats that repeat are:", KP_FORMAT_ROWS);
	return -1;
}

uint64_t kp_interval_output_min_hits(const struct kp_report *report,
				     const struct kp_profile *profile)
{
	const struct kp_grouping *grouping = &report->grouping;
	if (report->view.no_functions)
		return UINT64_MAX;
	if (kp_grouping_has(grouping, &kp_caller_field) || report->view.by_syscall)
		return 0;
	/* The text format counts the rows that it omits, so it needs every name. */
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
	const struct timed *timed = source;
	const struct kp_rows *inner = &timed->inner;
	if (column == timed->column_count)
		return kp_interval_output_time(timed->time);
	if (row < inner->row_count)
		return inner->cell(inner->source, row, timed->columns[column]);
	const struct kp_cell rest[] = { kp_number_cell(KP_CELL_COUNT, inner->omitted.hits),
					kp_percent_cell(inner->omitted.percent),
					kp_text_cell(timed->rest.text) };
	return column < KP_COUNT(rest) ? rest[column] : kp_empty_cell();
}

static uint8_t width_of(const struct kp_column *column)
{
	if (column->type == KP_CELL_ADDRESS)
		return ADDRESS_WIDTH;
	if (column->type != KP_CELL_TEXT || column->minor)
		return NUMBER_WIDTH;
	return kp_has_word("function caller file cgroup command", column->name) ? LONG_NAME_WIDTH
										: NAME_WIDTH;
}

/* The text format leaves out the minor columns. */
static struct kp_rows add_time_column(struct timed *timed, bool human)
{
	static const struct kp_column time = { "time", KP_CELL_DECIMAL, false };
	const struct kp_rows *inner = &timed->inner;
	struct kp_rows rows = { .row_count = inner->row_count + (human && inner->omitted.count),
				.source = timed,
				.cell = cell_at,
				.verbatim = true };
	for (size_t i = 0; i < inner->column_count; i++) {
		const struct kp_column *column = inner->columns[i];
		if (human && column->minor)
			continue;
		timed->columns[timed->column_count++] = i;
		rows.columns[rows.column_count++] = column;
	}
	rows.columns[rows.column_count++] = &time;
	for (size_t i = 0; i < rows.column_count; i++)
		rows.widths[i] = width_of(rows.columns[i]);
	snprintf(timed->rest.text, sizeof timed->rest.text, "(%zu more)", inner->omitted.count);
	return rows;
}

int kp_interval_output_write(struct kp_interval_output *stream, const struct kp_report *report,
			     const struct kp_view *view, uint64_t time, struct kp_writer *writer,
			     struct kp_error *err)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups = { 0 };
	if (kp_report_groups(report, view, &groups, err))
		return -1;
	bool human = kp_format_has(report->format, KP_FORMAT_HUMAN);
	kp_groups_limit(&groups, human ? DEFAULT_ROWS : 0);

	struct timed timed = { .inner = kp_groups_rows(&groups), .time = time };
	struct kp_rows rows = add_time_column(&timed, human);
	rows.continued = stream->intervals;
	rows.unfinished = true;
	rows.earlier_rows = stream->rows;
	if (kp_write_rows(report->format, &rows, writer, err))
		return -1;

	const struct kp_profile *profile = view->profile;
	stream->started = stream->started ?: profile->run.started;
	stream->duration += profile->run.duration;
	stream->intervals++;
	stream->rows += rows.row_count;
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
			   const struct kp_run *run, struct kp_writer *writer, struct kp_error *err)
{
	struct totals totals = { stream, *run };
	totals.run.started = stream->started;
	totals.run.duration = stream->duration;
	struct kp_rows empty = { .source = &totals, .summarise = summarise, .continued = true };
	return kp_write_rows(report->format, &empty, writer, err);
}
