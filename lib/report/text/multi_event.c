/* The section of the text report that has a row for each function and a column for each event.
 * Columns that do not fit on the page continue below, in another band. */
#include "base/macros.h"
#include "base/text.h"
#include "report/query/event_ratios.h"
#include "report/text/section.h"

enum {
	USUAL_FUNCTIONS = 15,
	FEWEST_HITS = 10, /* to divide by */
	FIRM_HITS = 100,  /* with these, a count is good to about a tenth */
	NARROWEST_FIGURE = 6,
	GUTTER_WIDTH = 2,
	ROOM_FOR_NAMES = 26,
	NAME_COLUMNS = 2,
};

struct line {
	struct line_key {
		uint64_t module, function;
	} key;
	const struct kp_bin *bin;
	struct kp_sample_value amounts[KP_MAX_EVENTS];
	double largest_share; /* these two are among the events of one band */
	uint64_t most_hits;
};

struct column {
	char *title;
	bool is_ratio;
	struct kp_ratio ratio; /* of a share, only the event is set */
};

struct comparison {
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

static void comparison_deinit(struct comparison *comparison)
{
	kp_dense_map_deinit(&comparison->lines);
	for (size_t i = 0; i < comparison->column_count; i++)
		free(comparison->columns[i].title);
}

static bool gather_lines(struct comparison *comparison)
{
	const struct kp_view *view = comparison->section.view;
	comparison->lines = kp_dense_map_make(sizeof(struct line_key), sizeof(struct line));
	KP_EACH(bin, &view->profile->bins) {
		if (bin->key.context == KP_CONTEXT_IDLE)
			continue;
		struct line_key key = { kp_view_module_identity(view, bin),
					kp_view_function_identity(view, bin) };
		struct line *line = kp_dense_map_insert(&comparison->lines, &key);
		if (!line)
			return false;
		line->bin = bin;
		kp_sample_value_add(&line->amounts[bin->key.event], bin->value);
		kp_sample_value_add(&comparison->total.amounts[bin->key.event], bin->value);
	}
	return true;
}

static double share_of(const struct comparison *comparison, const struct line *line, size_t event)
{
	return kp_percent(line->amounts[event].weight,
			  comparison->section.view->totals[event].weight);
}

static bool add_column(struct comparison *comparison, struct column column, const char *title)
{
	column.title = kp_escaped(title, KP_ESCAPE_CONTROLS);
	comparison->columns[comparison->column_count++] = column;
	return column.title;
}

/* Each ratio follows the share of its event, so that the long name is printed only once. */
static bool choose_columns(struct comparison *comparison)
{
	const struct kp_profile *profile = comparison->section.view->profile;
	bool ok = true;
	for (size_t event = 0; event < profile->event_count && ok; event++) {
		if (!comparison->total.amounts[event].hits)
			continue;
		struct column column = { .ratio.event = event };
		ok = add_column(comparison, column, profile->events[event].name);
		column.is_ratio = kp_ratio_find(profile, event, &column.ratio);
		if (column.is_ratio)
			ok = ok &&
			     add_column(comparison, column, ratio_texts[column.ratio.kind].title);
	}
	return ok;
}

static void add_ratio(struct comparison *comparison, struct kp_text_table *grid,
		      const struct kp_ratio *ratio, const struct line *line)
{
	const struct kp_profile_event *event =
		&comparison->section.view->profile->events[ratio->event];
	struct kp_sample_value count = line->amounts[ratio->event];
	struct kp_sample_value base = line->amounts[ratio->base];
	if (!count.hits || base.hits < FEWEST_HITS) {
		kp_text_table_text(grid, "");
		return;
	}
	bool count_is_exact = event->rate.period == 1 && !event->lost;
	bool rough = base.hits < FIRM_HITS || (count.hits < FIRM_HITS && !count_is_exact);
	double value = ratio->factor * (double)count.weight / (double)base.weight;
	comparison->has_rough_ratio |= rough;
	if (value < 100)
		kp_text_table_printf(grid, "%s%.2f", rough ? "~" : "", value);
	else
		kp_text_table_printf(grid, "%s%s", rough ? "~" : "", kp_format_count(value).text);
}

static void add_line(struct comparison *comparison, struct kp_text_table *grid,
		     const struct column *columns, const struct line *line)
{
	const struct kp_section *section = &comparison->section;
	for (size_t i = 0; i < grid->column_count - NAME_COLUMNS; i++) {
		size_t event = columns[i].ratio.event;
		if (columns[i].is_ratio)
			add_ratio(comparison, grid, &columns[i].ratio, line);
		else if (line->amounts[event].hits)
			kp_text_table_percent(grid, share_of(comparison, line, event));
		else
			kp_text_table_text(grid, "-");
	}
	kp_text_table_text(grid, kp_section_module_label(section, line->bin).text);
	if (line->bin)
		kp_section_add_function(section, grid, NULL,
					&(struct kp_group){ .bin = line->bin });
	else
		kp_text_table_text(grid, "(all)");
}

static int by_largest_share(const void *first, const void *second, void *context)
{
	const struct kp_view *view = ((const struct comparison *)context)->section.view;
	const struct line *a = first;
	const struct line *b = second;
	int order = KP_COMPARE(b->largest_share, a->largest_share);
	return order
		       ?: strcmp(kp_view_function_name(view, a->bin),
				 kp_view_function_name(view, b->bin));
}

/* A function comes early if it matters to any one of the columns. */
static void rank_lines(struct comparison *comparison, const struct column *columns, size_t count)
{
	struct kp_dense_map *lines = &comparison->lines;
	for (size_t at = 0; at < lines->count; at++) {
		struct line *line = kp_dense_map_at(lines, at);
		line->largest_share = 0;
		line->most_hits = 0;
		for (size_t i = 0; i < count; i++) {
			size_t event = columns[i].ratio.event;
			line->largest_share =
				KP_MAX(line->largest_share, share_of(comparison, line, event));
			line->most_hits = KP_MAX(line->most_hits, line->amounts[event].hits);
		}
	}
	qsort_r(lines->records, lines->count, lines->record_size, by_largest_share, comparison);
}

static void write_band(struct comparison *comparison, const struct column *columns, size_t count)
{
	struct kp_text_column titles[KP_MAX_COLUMNS];
	for (size_t i = 0; i < count; i++)
		titles[i] = (struct kp_text_column){ columns[i].title, KP_COLUMN_NUMBER };
	titles[count] = (struct kp_text_column){ "Module", KP_COLUMN_NAME };
	titles[count + 1] = (struct kp_text_column){ "Function", KP_COLUMN_NAME };

	const struct kp_view_options *options = comparison->section.view->options;
	uint64_t room = options->top ?: options->min_hits ? UINT64_MAX : USUAL_FUNCTIONS;
	struct kp_text_table grid = { comparison->section.page, titles,
				      .column_count = count + NAME_COLUMNS };
	for (size_t i = 0; i < comparison->lines.count && room; i++) {
		const struct line *line = kp_dense_map_at(&comparison->lines, i);
		if (!line->most_hits || line->most_hits < options->min_hits)
			continue;
		add_line(comparison, &grid, columns, line);
		room--;
	}
	add_line(comparison, &grid, columns, &comparison->total);
	kp_text_table_finish(&grid);
}

/* How many columns, from `first` on, fit on the page: at least one event's, and no part of one. */
static size_t band_length(const struct comparison *comparison, size_t first)
{
	size_t width = ROOM_FOR_NAMES;
	size_t fitting = 0;
	for (size_t end = first; end < comparison->column_count;) {
		size_t title_width = strlen(comparison->columns[end++].title);
		width += KP_MAX(title_width, (size_t)NARROWEST_FIGURE) + GUTTER_WIDTH;
		if (fitting && (width > comparison->section.page->width ||
				end - first + NAME_COLUMNS > KP_MAX_COLUMNS))
			break;
		if (end == comparison->column_count || !comparison->columns[end].is_ratio)
			fitting = end - first;
	}
	return fitting;
}

static void write_legend(const struct comparison *comparison)
{
	const char *legends[KP_COUNT(ratio_texts)] = { "", "", "" };
	for (size_t i = 0; i < comparison->column_count; i++) {
		const struct column *column = &comparison->columns[i];
		if (column->is_ratio)
			legends[column->ratio.kind] = ratio_texts[column->ratio.kind].legend;
	}
	kp_writer_paragraph(
		comparison->section.page, (struct kp_paragraph){ KP_STYLE_FAINT, 0, 0 },
		"Shares are of each event.%s%s%s%s", legends[0], legends[1], legends[2],
		comparison->has_rough_ratio ? " ~ marks a ratio of too few hits to be firm." : "");
}

void kp_write_multi_event(const struct kp_view *view, struct kp_writer *page)
{
	if (view->profile->event_count < 2 || !view->busy_hits)
		return;
	KP_AUTO(comparison_deinit) struct comparison comparison = { .section = { view, page, 0 } };
	if (!gather_lines(&comparison) || !choose_columns(&comparison)) {
		page->failed = true;
		return;
	}
	kp_writer_section(page, "Events side by side");
	for (size_t first = 0, count; first < comparison.column_count; first += count) {
		count = band_length(&comparison, first);
		rank_lines(&comparison, &comparison.columns[first], count);
		if (first)
			fputc('\n', page->out);
		write_band(&comparison, &comparison.columns[first], count);
	}
	write_legend(&comparison);
}
