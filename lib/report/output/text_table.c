#include "report/output/text_table.h"

#include <libsmartcols/libsmartcols.h>
#include <math.h>
#include <stdarg.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/output/shorten.h"

#define GUTTER "  "

enum {
	GUTTER_WIDTH = sizeof GUTTER - 1,
	NARROWEST_BAR = 10,
	WIDEST_BAR = 60,
	NARROWEST_NAME = 12,
	REMARK_INDENT = 8,
	/* A minor column stays only if names can keep this much. */
	COMFORTABLE_NAME = 40,
};

KP_DEFINE_CLEANUP(struct libscols_table, scols_unref_table)

void kp_text_table_init(struct kp_text_table *grid, struct kp_writer *page,
			const struct kp_text_table_column *columns, size_t column_count)
{
	*grid = (struct kp_text_table){ .page = page, .column_count = column_count };
	memcpy(grid->columns, columns, column_count * sizeof *columns);
}

/* On a machine with no UTF-8 locale, libsmartcols would never get past a byte beyond ASCII. */
static char *escaped(const char *text)
{
	return kp_escaped(text ?: "", MB_CUR_MAX > 1 ? KP_ESCAPE_CONTROLS : KP_ESCAPE_TO_ASCII);
}

static void add_cell(struct kp_text_table *grid, const char *text, double share)
{
	KP_AUTO_FREE char *safe = text ? escaped(text) : NULL;
	if (safe && kp_vec_push(&grid->cells, (struct kp_text_table_cell){ safe, share, NULL }))
		safe = NULL;
	else
		grid->page->failed = true;
}

void kp_text_table_printf(struct kp_text_table *grid, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	add_cell(grid, text, 0);
	free(text);
}

void kp_text_table_number(struct kp_text_table *grid, struct kp_number_text figure)
{
	add_cell(grid, figure.text, 0);
}

void kp_text_table_blank(struct kp_text_table *grid)
{
	add_cell(grid, "", 0);
}

void kp_text_table_bar(struct kp_text_table *grid, double percent)
{
	add_cell(grid, "", fmin(percent / 100, 1));
}

void kp_text_table_remark(struct kp_text_table *grid, const char *text)
{
	char *copy = grid->cells.count ? strdup(text) : NULL;
	if (copy)
		kp_vec_last(&grid->cells)->remark = copy;
	grid->page->failed |= !copy;
}

void kp_text_table_end_row(struct kp_text_table *grid)
{
	while (grid->cells.count % grid->column_count && !grid->page->failed)
		kp_text_table_blank(grid);
}

/* The width of a line, if no name were wider than `name_limit`. A hidden column has width 0. */
static size_t line_width(const struct kp_text_table *grid, const size_t *widths, size_t name_limit)
{
	size_t total = grid->indent;
	for (size_t i = 0; i < grid->column_count; i++) {
		bool is_name = grid->columns[i].kind == KP_COLUMN_NAME;
		if (widths[i])
			total += (is_name ? KP_MIN(widths[i], name_limit) : widths[i]) +
				 GUTTER_WIDTH;
	}
	return kp_sub_sat(total, GUTTER_WIDTH);
}

static void measure(const struct kp_text_table *grid, size_t *widths)
{
	for (size_t i = 0; i < grid->column_count; i++) {
		const struct kp_text_table_column *column = &grid->columns[i];
		widths[i] = column->kind == KP_COLUMN_BAR ? NARROWEST_BAR
			    : grid->untitled              ? 0
							  : strlen(column->title);
		for (size_t at = i; at < grid->cells.count; at += grid->column_count)
			widths[i] = KP_MAX(widths[i], kp_text_width(grid->cells.items[at].text));
	}
}

static void fit(const struct kp_text_table *grid, size_t *widths)
{
	size_t room = grid->page->width;
	for (size_t i = grid->column_count; i-- > 0;) {
		if (grid->columns[i].minor && line_width(grid, widths, COMFORTABLE_NAME) > room)
			widths[i] = 0;
	}
	size_t name_limit = KP_MAX(room, (size_t)NARROWEST_NAME);
	while (name_limit > NARROWEST_NAME && line_width(grid, widths, name_limit) > room)
		name_limit--;

	size_t spare = kp_sub_sat(room, line_width(grid, widths, name_limit));
	for (size_t i = 0; i < grid->column_count; i++) {
		if (grid->columns[i].kind == KP_COLUMN_NAME)
			widths[i] = KP_MIN(widths[i], name_limit);
		else if (grid->columns[i].kind == KP_COLUMN_BAR && widths[i])
			widths[i] = KP_MIN(widths[i] + spare, (size_t)WIDEST_BAR);
	}
}

static bool set_cell(const struct kp_text_table *grid, struct kp_text_table_cell *cell,
		     enum kp_text_table_kind kind, size_t width, struct libscols_cell *to)
{
	if (kind == KP_COLUMN_NAME)
		kp_shorten_name(cell->text, width);
	if (kind != KP_COLUMN_BAR)
		return scols_cell_set_data(to, cell->text) == 0;

	char bar[WIDEST_BAR + 1] = "";
	memset(bar, '#', (size_t)lround(cell->share * (double)width));
	const char *tone = *bar ? kp_writer_style(grid->page, KP_STYLE_BAR) : NULL;
	return scols_cell_set_data(to, bar) == 0 && (!tone || scols_cell_set_color(to, tone) == 0);
}

static bool fill(struct kp_text_table *grid, const size_t *widths, struct libscols_table *table)
{
	for (size_t i = 0; i < grid->column_count; i++) {
		int flags = (grid->columns[i].kind == KP_COLUMN_NUMBER ? SCOLS_FL_RIGHT : 0) |
			    (widths[i] ? 0 : SCOLS_FL_HIDDEN);
		KP_AUTO_FREE char *title = escaped(grid->columns[i].title);
		if (!title || !scols_table_new_column(table, title, 0, flags))
			return false;
	}
	struct libscols_line *line = NULL;
	for (size_t at = 0; at < grid->cells.count; at++) {
		size_t i = at % grid->column_count;
		if (i == 0)
			line = scols_table_new_line(table, NULL);
		if (!line || !set_cell(grid, &grid->cells.items[at], grid->columns[i].kind,
				       widths[i], scols_line_get_cell(line, i)))
			return false;
	}
	return true;
}

static char *lay_out(struct kp_text_table *grid)
{
	size_t widths[KP_MAX_COLUMNS];
	measure(grid, widths);
	fit(grid, widths);

	KP_AUTO(scols_unref_table_p) struct libscols_table *table = scols_new_table();
	char *text = NULL;
	if (!table || scols_table_set_column_separator(table, GUTTER))
		return NULL;
	/* The cells are escaped and fitted already; the library would cut them without a sign. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_enable_noencoding(table, true);
	scols_table_enable_noheadings(table, grid->untitled);
	scols_table_enable_colors(table, grid->page->colour);
	if (fill(grid, widths, table))
		scols_print_table_to_string(table, &text);
	return text;
}

static void put_line(const struct kp_text_table *grid, const char *line, enum kp_style tone)
{
	const char *sequence = kp_writer_style(grid->page, tone);
	size_t length = strlen(line);
	while (length && line[length - 1] == ' ')
		length--;
	fprintf(grid->page->out, "%*s%s%.*s%s\n", (int)grid->indent, "", sequence ?: "",
		(int)length, line, sequence ? KP_STYLE_RESET : "");
}

static void put_lines(const struct kp_text_table *grid, char *text)
{
	const struct kp_paragraph under = { KP_STYLE_FAINT, REMARK_INDENT, REMARK_INDENT };
	if (!grid->untitled)
		put_line(grid, kp_next_line(&text) ?: "", KP_STYLE_FAINT);
	for (size_t end = grid->column_count; end <= grid->cells.count; end += grid->column_count) {
		put_line(grid, kp_next_line(&text) ?: "", KP_STYLE_PLAIN);
		for (char *rest = grid->cells.items[end - 1].remark, *line;
		     (line = kp_next_line(&rest));)
			kp_writer_paragraph(grid->page, under, "%s", line);
	}
}

void kp_text_table_finish(struct kp_text_table *grid)
{
	if (grid->column_count && grid->cells.count && !grid->page->failed) {
		KP_AUTO_FREE char *text = lay_out(grid);
		grid->page->failed |= !text;
		put_lines(grid, text);
	}
	KP_EACH(cell, &grid->cells) {
		free(cell->text);
		free(cell->remark);
	}
	kp_vec_deinit(&grid->cells);
}
