#include "report/stat/rows.h"

#include <math.h>

#include "report/summary_json.h"

enum {
	TIME,
	INTERVAL,
	MISSED,
	FIRST_EVENT,
	PLACES = 9, /* nanoseconds, and nanojoules */
};

static const struct kp_column fixed_columns[FIRST_EVENT] = {
	[TIME] = { .name = "time", .type = KP_CELL_DECIMAL },
	[INTERVAL] = { .name = "interval", .type = KP_CELL_DECIMAL },
	[MISSED] = { .name = "missed", .type = KP_CELL_COUNT },
};
static const struct kp_column cpu_column = { .name = "cpu", .type = KP_CELL_ID };
static const struct kp_column scaled_column = { .name = "scaled", .type = KP_CELL_TEXT };

struct source {
	const struct kp_series *series;
	struct kp_rows rows;
	struct kp_column events[KP_MAX_EVENTS];
	char *scaled; /* the buffer of the `scaled` cell, with room for every event name */
};

bool kp_is_reading_column(const char *name)
{
	bool is = strcmp(name, cpu_column.name) == 0 || strcmp(name, scaled_column.name) == 0;
	for (size_t i = 0; i < FIRST_EVENT; i++)
		is |= strcmp(name, fixed_columns[i].name) == 0;
	return is;
}

static struct kp_cell count_cell(const struct kp_event *event, const struct kp_count_delta *count)
{
	if (!count->known)
		return kp_empty_cell();
	if (event->scale == 0)
		return kp_number_cell(KP_CELL_COUNT, count->value);
	double billionths = round((double)count->value * event->scale * (double)KP_SECOND);
	return billionths < (double)INT64_MAX
		       ? kp_decimal_cell((uint64_t)billionths, PLACES)
		       : kp_decimal_cell((uint64_t)(billionths / (double)KP_MILLISECOND), 3);
}

static struct kp_cell scaled_cell(const struct source *source, const struct kp_count_delta *counts)
{
	const struct kp_sampling *wanted = source->series->sampling;
	char *end = source->scaled;
	*end = '\0';
	for (size_t i = 0; i < wanted->event_count; i++) {
		if (kp_count_delta_is_scaled(&counts[i]))
			end = stpcpy(stpcpy(end, end > source->scaled ? " " : ""),
				     wanted->events[i].name);
	}
	return kp_text_cell(source->scaled);
}

static struct kp_cell cell_at(const void *context, size_t row, size_t column)
{
	const struct source *source = context;
	const struct kp_series *series = source->series;
	size_t cpu_index = row % series->cpus.count;
	const struct kp_tick *tick = &series->ticks.items[row / series->cpus.count];
	const struct kp_count_delta *counts =
		kp_series_counts(series, row / series->cpus.count, cpu_index);
	if (column == TIME || column == INTERVAL)
		return kp_decimal_cell(column == TIME ? tick->time : tick->length, PLACES);
	if (column == MISSED)
		return kp_number_cell(KP_CELL_COUNT, tick->missed);
	if (source->rows.columns[column] == &cpu_column)
		return kp_number_cell(KP_CELL_ID, series->cpus.items[cpu_index]);
	if (source->rows.columns[column] == &scaled_column)
		return scaled_cell(source, counts);
	size_t event = column - FIRST_EVENT;
	return count_cell(&series->sampling->events[event], &counts[event]);
}

static struct json_object *summarise_event(const struct kp_series *series, size_t index)
{
	const struct kp_event *event = &series->sampling->events[index];
	struct kp_count_delta total = kp_series_total(series, index);
	struct kp_json json = kp_json_object();
	kp_json_add_text(&json, "event", event->name);
	kp_json_add_text(&json, "unit", kp_event_is_clock(event) ? "ns" : event->unit);
	kp_json_add_cell(&json, "total", count_cell(event, &total));
	kp_json_add(&json, "running_percent",
		    kp_json_decimal(100 * (1 - series->profile.events[index].multiplexed)));
	return json.value;
}

static struct json_object *summarise(const void *context)
{
	const struct kp_series *series = ((const struct source *)context)->series;
	const struct kp_clock *clock = series->options.clock;
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_series(series);
	struct kp_json events = kp_json_array();
	for (size_t i = 0; i < series->sampling->event_count; i++)
		kp_json_add(&events, NULL, summarise_event(series, i));

	struct kp_json json = kp_summarise_run(&series->profile.run);
	kp_json_add_ms(&json, "interval_ms", series->options.interval);
	kp_json_add_cell(&json, "clock", kp_text_cell(clock ? clock->name : NULL));
	kp_json_add_count(&json, "readings", series->readings);
	kp_json_add_count(&json, "missed", series->missed);
	kp_json_add_ms(&json, "slowest_reading_ms", series->slowest_reading);
	kp_json_add(&json, "events", events.value);
	kp_json_add(&json, "notes", kp_summarise_notes(&notes));
	return json.value;
}

int kp_write_readings(const struct kp_series *series, const struct kp_format *format, bool last,
		      struct kp_writer *writer, struct kp_error *err)
{
	if (kp_format_has(format, KP_FORMAT_PLOT))
		return kp_plot_series(series, writer, err);
	if (kp_format_has(format, KP_FORMAT_HUMAN)) {
		kp_write_readings_text(series, writer);
		return kp_writer_check(writer, err);
	}

	char scaled[KP_MAX_EVENTS * KP_EVENT_NAME_SIZE];
	struct source source = { .series = series, .scaled = scaled };
	struct kp_rows *rows = &source.rows;
	*rows = (struct kp_rows){ .row_count = series->ticks.count * series->cpus.count,
				  .source = &source,
				  .cell = cell_at,
				  .summarise = summarise,
				  .continued = !kp_series_is_at_start(series),
				  .unfinished = !last,
				  .earlier_rows = (series->readings - series->ticks.count) *
						  series->cpus.count };
	kp_rows_add_columns(rows, fixed_columns, FIRST_EVENT);
	for (size_t i = 0; i < series->sampling->event_count; i++) {
		const struct kp_event *event = &series->sampling->events[i];
		source.events[i] =
			(struct kp_column){ .name = event->name,
					    .type = event->scale == 0 ? KP_CELL_COUNT
								      : KP_CELL_DECIMAL };
		rows->columns[rows->column_count++] = &source.events[i];
	}
	if (series->options.per_cpu)
		rows->columns[rows->column_count++] = &cpu_column;
	if (series->may_be_scaled)
		rows->columns[rows->column_count++] = &scaled_column;
	return kp_write_rows(format, rows, writer, err);
}
