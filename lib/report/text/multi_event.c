/* multi_event.c - the section that has a row for each function and a column for each event.
 *
 * Columns that do not fit the width continue below, in another band.
 */
#include "base/macros.h"
#include "base/text.h"
#include "report/query/event_ratios.h"
#include "report/text/section.h"

enum {
	DEFAULT_FUNCTIONS = 15,
	MIN_BASE_HITS = 10, /* the least hits to divide by */
	FIRM_HITS = 100,    /* with this many hits, a count is good to about 10% */
	MIN_NUMBER_WIDTH = 6,
	GUTTER_WIDTH = 2,
	ROOM_FOR_NAMES = 26,
	NAME_COLUMNS = 2,
};

struct line {
	struct line_key {
		uint64_t module, function;
	} key;
	const struct kp_bin *bin;
	struct kp_sample_value values[KP_MAX_EVENTS];
	double largest_share; /* this and max_hits are over the events of the current band */
	uint64_t max_hits;
};

struct column {
	char *title;
	bool is_ratio;
	struct kp_ratio ratio; /* for a share, only `event` is set */
};

struct matrix {
	struct kp_section section;
	struct kp_dense_map lines;
	struct line total;
	struct column columns[2 * KP_MAX_EVENTS];
	size_t column_count;
	bool has_rough_ratio;
};

static const struct {
	const char *title, *legend;
} ratio_texts[] = {
	[KP_RATIO_PER_CYCLE] = { "IPC", " IPC is instructions per cycle." },
	[KP_RATIO_PER_INSTRUCTIONS] = { "/1k ins", " /1k ins is the event to its left per thousand "
						   "instructions." },
	[KP_RATIO_PER_MILLISECOND] = { "/ms", " /ms is the event to its left per millisecond of "
					      "CPU time." },
};

static void matrix_deinit(struct matrix *matrix)
{
	kp_dense_map_deinit(&matrix->lines);
	for (size_t i = 0; i < matrix->column_count; i++)
		free(matrix->columns[i].title);
}

static bool gather_lines(struct matrix *matrix)
{
	const struct kp_view *view = matrix->section.view;
	matrix->lines = kp_dense_map_make(sizeof(struct line_key), sizeof(struct line));
	KP_EACH(bin, &view->profile->bins) {
		if (bin->key.context == KP_CONTEXT_IDLE)
			continue;
		struct line_key key = { kp_view_module_identity(view, bin),
					kp_view_function_identity(view, bin) };
		struct line *line = kp_dense_map_insert(&matrix->lines, &key);
		if (!line)
			return false;
		line->bin = bin;
		kp_sample_value_add(&line->values[bin->key.event], bin->value);
		kp_sample_value_add(&matrix->total.values[bin->key.event], bin->value);
	}
	return true;
}

static double share_of(const struct matrix *matrix, const struct line *line, size_t event)
{
	return kp_percent(line->values[event].weight, matrix->section.view->totals[event].weight);
}

static bool add_column(struct matrix *matrix, struct column column, const char *title)
{
	column.title = kp_escaped(title, KP_ESCAPE_CONTROLS);
	matrix->columns[matrix->column_count++] = column;
	return column.title;
}

/* Each ratio follows the share of its event, so that the long name is printed only once. */
static bool choose_columns(struct matrix *matrix)
{
	const struct kp_profile *profile = matrix->section.view->profile;
	bool ok = true;
	for (size_t event = 0; event < profile->event_count && ok; event++) {
		if (!matrix->total.values[event].hits)
			continue;
		struct column column = { .ratio.event = event };
		ok = add_column(matrix, column, profile->events[event].name);
		column.is_ratio = kp_ratio_find(profile, event, &column.ratio);
		if (column.is_ratio)
			ok = ok && add_column(matrix, column, ratio_texts[column.ratio.kind].title);
	}
	return ok;
}

static void add_ratio(struct matrix *matrix, struct kp_text_table *table,
		      const struct kp_ratio *ratio, const struct line *line)
{
	const struct kp_profile_event *event = &matrix->section.view->profile->events[ratio->event];
	struct kp_sample_value count = line->values[ratio->event];
	struct kp_sample_value base = { 0 };
	for (size_t i = 0; i < KP_MAX_EVENTS; i++) {
		if (kp_event_set_has(ratio->bases, i))
			kp_sample_value_add(&base, line->values[i]);
	}
	if (!count.hits || base.hits < MIN_BASE_HITS) {
		kp_text_table_text(table, "");
		return;
	}
	bool count_is_exact = event->rate.period == 1 && !event->lost;
	bool rough = base.hits < FIRM_HITS || (count.hits < FIRM_HITS && !count_is_exact);
	double value = ratio->factor * (double)count.weight / (double)base.weight;
	matrix->has_rough_ratio |= rough;
	if (value < 100)
		kp_text_table_printf(table, "%s%.2f", rough ? "~" : "", value);
	else
		kp_text_table_printf(table, "%s%s", rough ? "~" : "", kp_format_count(value).text);
}

static void add_line(struct matrix *matrix, struct kp_text_table *table,
		     const struct column *columns, const struct line *line)
{
	const struct kp_section *section = &matrix->section;
	for (size_t i = 0; i < table->column_count - NAME_COLUMNS; i++) {
		size_t event = columns[i].ratio.event;
		if (columns[i].is_ratio)
			add_ratio(matrix, table, &columns[i].ratio, line);
		else if (line->values[event].hits)
			kp_text_table_percent(table, share_of(matrix, line, event));
		else
			kp_text_table_text(table, "-");
	}
	kp_text_table_text(table, kp_section_module_label(section, line->bin).text);
	if (line->bin)
		kp_section_add_function(section, table, NULL,
					&(struct kp_group){ .bin = line->bin });
	else
		kp_text_table_text(table, "(all)");
}

static int by_largest_share(const void *first, const void *second, void *context)
{
	const struct kp_view *view = ((const struct matrix *)context)->section.view;
	const struct line *a = first;
	const struct line *b = second;
	int order = KP_COMPARE(b->largest_share, a->largest_share);
	return order
		       ?: strcmp(kp_view_function_name(view, a->bin),
				 kp_view_function_name(view, b->bin));
}

/* Ranks each function by its largest share in any of the columns. */
static void rank_lines(struct matrix *matrix, const struct column *columns, size_t count)
{
	struct kp_dense_map *lines = &matrix->lines;
	for (size_t at = 0; at < lines->count; at++) {
		struct line *line = kp_dense_map_at(lines, at);
		line->largest_share = 0;
		line->max_hits = 0;
		for (size_t i = 0; i < count; i++) {
			size_t event = columns[i].ratio.event;
			line->largest_share =
				KP_MAX(line->largest_share, share_of(matrix, line, event));
			line->max_hits = KP_MAX(line->max_hits, line->values[event].hits);
		}
	}
	qsort_r(lines->entries, lines->count, lines->entry_size, by_largest_share, matrix);
}

static void write_band(struct matrix *matrix, const struct column *columns, size_t count)
{
	struct kp_text_column titles[KP_MAX_COLUMNS];
	for (size_t i = 0; i < count; i++)
		titles[i] = (struct kp_text_column){ columns[i].title, KP_COLUMN_NUMBER };
	titles[count] = (struct kp_text_column){ "Module", KP_COLUMN_NAME };
	titles[count + 1] = (struct kp_text_column){ "Function", KP_COLUMN_NAME };

	const struct kp_view_options *options = matrix->section.view->options;
	uint64_t room = options->top ?: options->min_hits ? UINT64_MAX : DEFAULT_FUNCTIONS;
	struct kp_text_table table = { matrix->section.writer, titles,
				       .column_count = count + NAME_COLUMNS };
	for (size_t i = 0; i < matrix->lines.count && room; i++) {
		const struct line *line = kp_dense_map_at(&matrix->lines, i);
		if (!line->max_hits || line->max_hits < options->min_hits)
			continue;
		add_line(matrix, &table, columns, line);
		room--;
	}
	add_line(matrix, &table, columns, &matrix->total);
	kp_text_table_finish(&table);
}

/* How many columns from `first` fit the width: at least one event's, and only whole events. */
static size_t band_length(const struct matrix *matrix, size_t first)
{
	size_t width = ROOM_FOR_NAMES;
	size_t fitting = 0;
	for (size_t end = first; end < matrix->column_count;) {
		size_t title_width = strlen(matrix->columns[end++].title);
		width += KP_MAX(title_width, (size_t)MIN_NUMBER_WIDTH) + GUTTER_WIDTH;
		if (fitting && (width > matrix->section.writer->width ||
				end - first + NAME_COLUMNS > KP_MAX_COLUMNS))
			break;
		if (end == matrix->column_count || !matrix->columns[end].is_ratio)
			fitting = end - first;
	}
	return fitting;
}

static void write_legend(const struct matrix *matrix)
{
	const char *legends[KP_COUNT(ratio_texts)] = { "", "", "" };
	for (size_t i = 0; i < matrix->column_count; i++) {
		const struct column *column = &matrix->columns[i];
		if (column->is_ratio)
			legends[column->ratio.kind] = ratio_texts[column->ratio.kind].legend;
	}
	kp_writer_paragraph(matrix->section.writer, (struct kp_paragraph){ KP_STYLE_FAINT, 0, 0 },
			    "Shares are of each event.%s%s%s%s", legends[0], legends[1], legends[2],
			    matrix->has_rough_ratio ? " ~ marks a ratio of too few hits to be firm."
						    : "");
}

void kp_write_multi_event(const struct kp_view *view, struct kp_writer *writer)
{
	if (view->profile->event_count < 2 || !view->busy_hits)
		return;
	KP_AUTO(matrix_deinit) struct matrix matrix = { .section = { view, writer, 0 } };
	if (!gather_lines(&matrix) || !choose_columns(&matrix)) {
		writer->failed = true;
		return;
	}
	kp_writer_section(writer, "Events side by side");
	for (size_t first = 0, count; first < matrix.column_count; first += count) {
		count = band_length(&matrix, first);
		rank_lines(&matrix, &matrix.columns[first], count);
		if (first)
			fputc('\n', writer->out);
		write_band(&matrix, &matrix.columns[first], count);
	}
	write_legend(&matrix);
}
