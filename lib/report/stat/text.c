/* text.c - the text format of kprof stat: the readings, the totals and the notes. */
#include <inttypes.h>

#include "report/output/text_table.h"
#include "report/query/event_ratios.h"
#include "report/stat/rows.h"

/* Each row is written before the later rows are known, so the columns have fixed widths. */
enum {
	TIME_WIDTH = 11,
	ABSOLUTE_TIME_WIDTH = 17,
	CPU_WIDTH = 4,
	COUNT_WIDTH = 15,
};

/* A count in the unit of unit_of(). */
static double quantity_of(const struct kp_event *event, uint64_t count)
{
	return kp_event_is_clock(event) ? kp_milliseconds(count)
					: (double)count * (event->scale == 0 ? 1 : event->scale);
}

static const char *unit_of(const struct kp_event *event)
{
	return kp_event_is_clock(event) ? "ms" : event->unit;
}

double kp_event_count_rate(const struct kp_event *event, uint64_t count, uint64_t time)
{
	double value = kp_event_is_clock(event) ? kp_seconds(count) : quantity_of(event, count);
	return time ? value / kp_seconds(time) : 0;
}

struct kp_number_text kp_event_count_rate_unit(const struct kp_event *event)
{
	struct kp_number_text unit = { "CPUs" };
	if (strcmp(event->unit, "Joules") == 0)
		unit = (struct kp_number_text){ "Watts" };
	else if (!kp_event_is_clock(event))
		snprintf(unit.text, sizeof unit.text, "%s/s", event->unit);
	return unit;
}

static struct kp_number_text format_count(const struct kp_event *event,
					  const struct kp_count_delta *count)
{
	int places = kp_event_is_clock(event) ? 3 : event->scale == 0 ? 0 : 6;
	struct kp_number_text number = { "" };
	if (count->known)
		snprintf(number.text, sizeof number.text, "%s%s",
			 kp_count_delta_is_scaled(count) ? "~" : "",
			 kp_format_fixed(quantity_of(event, count->value), places).text);
	else if (count->enabled)
		number = (struct kp_number_text){ "?" };
	return number;
}

static void add_column(struct kp_text_table *table, struct kp_text_column *columns,
		       const char *title, size_t width)
{
	columns[table->column_count] = (struct kp_text_column){ title, KP_COLUMN_NUMBER };
	table->widths[table->column_count++] = width;
}

static void add_reading(struct kp_text_table *table, const struct kp_series *series, size_t index,
			size_t cpu_index)
{
	uint32_t cpu = series->cpus.items[cpu_index];
	const struct kp_tick *tick = &series->ticks.items[index];
	const struct kp_count_delta *counts = kp_series_counts(series, index, cpu_index);
	kp_text_table_number(table,
			     kp_format_cell(kp_decimal_cell(tick->time / KP_MICROSECOND, 6)));
	kp_text_table_number(table,
			     kp_format_cell(kp_decimal_cell(tick->length / KP_MICROSECOND, 6)));
	kp_text_table_number(table, kp_format_cell(kp_number_cell(KP_CELL_COUNT, tick->missed)));
	if (series->options.per_cpu)
		kp_text_table_number(table, kp_format_cell(kp_number_cell(KP_CELL_ID, cpu)));
	for (size_t i = 0; i < series->sampling->event_count; i++)
		kp_text_table_number(table, format_count(&series->sampling->events[i], &counts[i]));
	kp_text_table_end_row(table);
}

void kp_write_readings_text(const struct kp_series *series, struct kp_writer *writer)
{
	bool first = kp_series_is_at_start(series);
	if (first)
		kp_write_title(&series->profile, writer);
	if (!series->options.interval)
		return;

	struct kp_text_column columns[KP_MAX_COLUMNS];
	struct kp_text_table table = { writer, columns, .untitled = !first };
	add_column(&table, columns, "Time",
		   series->options.clock ? ABSOLUTE_TIME_WIDTH : TIME_WIDTH);
	add_column(&table, columns, "Interval", TIME_WIDTH);
	add_column(&table, columns, "Missed", 0);
	if (series->options.per_cpu)
		add_column(&table, columns, "CPU", CPU_WIDTH);
	const struct kp_event *event = series->sampling->events;
	char titles[KP_MAX_EVENTS][sizeof event->name + sizeof event->unit + sizeof " ()"];
	for (size_t i = 0; i < series->sampling->event_count; i++, event++) {
		const char *unit = unit_of(event);
		snprintf(titles[i], sizeof titles[i], *unit ? "%s (%s)" : "%s", event->name, unit);
		add_column(&table, columns, titles[i], COUNT_WIDTH);
	}

	fputs(first ? "\n" : "", writer->out);
	kp_text_table_stream(&table, KP_STYLE_STRONG);
	for (size_t row = 0; row < series->ticks.count * series->cpus.count; row++)
		add_reading(&table, series, row / series->cpus.count, row % series->cpus.count);
	kp_text_table_finish(&table);
}

static void add_total(struct kp_text_table *table, const struct kp_series *series, size_t index,
		      const struct kp_count_delta *total)
{
	const struct kp_event *event = &series->sampling->events[index];
	double rate = kp_event_count_rate(event, total->value, series->profile.run.duration);
	kp_text_table_number(table, format_count(event, total));
	kp_text_table_text(table, unit_of(event));
	if (!total->known)
		return;
	kp_text_table_number(table, kp_format_fixed(rate, rate < 1000 ? 3 : 0));
	kp_text_table_text(table, kp_event_count_rate_unit(event).text);
}

static void add_ratio(struct kp_text_table *table, const struct kp_series *series, size_t index)
{
	const struct kp_event *event = &series->sampling->events[index];
	struct kp_count_delta total = kp_series_total(series, index);
	struct kp_ratio ratio;
	/* A CPU-wide clock also runs while the CPU is idle, so it is no base for a ratio. */
	if (!total.known || kp_event_is_uncore(event) || event->scale != 0 ||
	    !kp_ratio_find(&series->profile, index, &ratio) ||
	    ratio.kind == KP_RATIO_PER_MILLISECOND)
		return;
	uint64_t base = 0;
	for (size_t i = 0; i < series->sampling->event_count; i++)
		base += kp_event_set_has(ratio.bases, i) ? kp_series_total(series, i).value : 0;
	if (base)
		kp_text_table_printf(
			table, "%s %s",
			kp_format_fixed(ratio.factor * (double)total.value / (double)base, 2).text,
			ratio.kind == KP_RATIO_PER_CYCLE ? "per cycle" : "per 1,000 instructions");
}

static void write_event_totals(const struct kp_series *series, struct kp_writer *writer)
{
	static const struct kp_text_column columns[] = {
		{ "Event", KP_COLUMN_NAME }, { "Total", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_LABEL },     { "Rate", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_LABEL },     { "", KP_COLUMN_LABEL | KP_COLUMN_MINOR },
	};
	size_t events = series->sampling->event_count;
	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	for (size_t i = 0; i < events; i++) {
		struct kp_count_delta total = kp_series_total(series, i);
		kp_text_table_text(&table, series->sampling->events[i].name);
		add_total(&table, series, i, &total);
		add_ratio(&table, series, i);
		kp_text_table_end_row(&table);
		for (size_t cpu_index = 0;
		     series->options.per_cpu && cpu_index < series->cpus.count; cpu_index++) {
			const struct kp_count_delta *part =
				&series->totals.items[cpu_index * events + i];
			if (!part->known && !part->enabled)
				continue;
			kp_text_table_printf(&table, "  CPU %" PRIu32,
					     series->cpus.items[cpu_index]);
			add_total(&table, series, i, part);
			kp_text_table_end_row(&table);
		}
	}
	kp_text_table_finish(&table);
}

int kp_write_totals(const struct kp_series *series, struct kp_writer *writer, struct kp_error *err)
{
	const struct kp_run *run = &series->profile.run;
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_series(series);
	if (series->options.interval)
		kp_writer_section(writer, "Totals: %s, %s, %s", run->target,
				  kp_format_time(run->duration).text,
				  kp_counted(series->readings, "reading").text);
	else
		kp_writer_section(writer, "Totals: %s, %s", run->target,
				  kp_format_time(run->duration).text);
	kp_write_notes(&notes, true, writer);
	write_event_totals(series, writer);
	kp_write_notes(&notes, false, writer);
	return kp_writer_check(writer, err);
}

static void note_gaps(struct kp_notes *notes, const struct kp_series_coverage *gaps)
{
	if (gaps->kernel_mode_denied)
		kp_notes_alert(notes, gaps->others_denied ? NULL : gaps->remedy,
			       "This user may not count kernel mode, so events there are left out, "
			       "such as all context switches. Clocks still cover both modes.");
	if (gaps->others_denied)
		kp_notes_alert(notes, gaps->remedy,
			       "Some processes were not counted: they belong to other users, or "
			       "descriptors ran out.");
	if (gaps->name_not_found)
		kp_notes_alert(notes, NULL, "No process of that name was found.");
	if (gaps->threads_missed)
		kp_notes_alert(notes, NULL,
			       "Threads started faster than counters could be given to them, and "
			       "some may not have been counted.");
	if (gaps->cannot_rescan)
		kp_notes_alert(
			notes, NULL,
			"Before Linux 5.13, only the processes that were running at the start "
			"are counted, with all that they start.");
	if (gaps->cpus_changed)
		kp_notes_alert(
			notes, NULL,
			"CPUs went offline or came online, and were not counted after that.");
	if (gaps->late_processes)
		kp_notes_add(notes, NULL,
			     "%" PRIu32 " process%s began during the run, and counted only once "
			     "found. Briefer ones may have been missed.",
			     gaps->late_processes, gaps->late_processes == 1 ? "" : "es");
}

struct kp_notes kp_notes_of_series(const struct kp_series *series)
{
	const struct kp_sampling *wanted = series->sampling;
	struct kp_notes notes = { 0 };
	note_gaps(&notes, &series->coverage);
	if (series->missed)
		kp_notes_add(
			&notes, NULL,
			"%s of %s ticks were missed; the reading after a gap holds its counts.",
			kp_format_count((double)series->missed).text,
			kp_format_count((double)(series->missed + series->readings)).text);
	for (size_t i = 0; i < wanted->event_count; i++) {
		const struct kp_event *event = &wanted->events[i];
		bool one_mode = !wanted->user_mode || !wanted->kernel_mode ||
				event->attr.exclude_user || event->attr.exclude_kernel;
		kp_notes_on_counter(&notes, &series->profile, i);
		if (kp_event_is_uncore(event) && series->narrowed)
			kp_notes_add(&notes, NULL, "%s is of the whole machine, not of the target.",
				     event->name);
		else if (kp_event_is_clock(event) && one_mode)
			kp_notes_add(&notes, NULL,
				     "%s covers both modes: the kernel cannot count it in one.",
				     event->name);
	}
	return notes;
}
