/* aligned.c - the text format of rows, which passes them to a text table. */
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/output/text_table.h"

enum {
	ROWS_IN_PART = 8192
};

static void add_cell(struct kp_text_table *table, struct kp_cell cell)
{
	if (cell.type == KP_CELL_TEXT)
		kp_text_table_text(table, cell.text);
	else if (cell.type == KP_CELL_COUNT && !table->streams)
		kp_text_table_count(table, cell.number);
	else if (cell.type == KP_CELL_PERCENT && !table->streams)
		kp_text_table_percent(table, cell.percent);
	else
		kp_text_table_number(table, kp_format_cell(cell));
	kp_text_table_mark(table, cell.aliases, false);
}

/* A cell that is wider than a fixed column would push the rest of its row out of line. */
static void add_fixed_cell(struct kp_text_table *table, struct kp_cell cell, size_t width)
{
	KP_AUTO_FREE char *text =
		cell.type == KP_CELL_TEXT ? kp_escaped(cell.text, KP_ESCAPE_CONTROLS) : NULL;
	KP_AUTO_FREE char *mark = kp_aliases_mark(cell.aliases, width / 2);
	if (!text || !mark) {
		add_cell(table, cell);
		return;
	}
	kp_shorten_name(text, kp_sub_sat(width, strlen(mark)));
	kp_text_table_printf(table, "%s%s", text, mark);
}

static bool is_remark(const struct kp_rows *rows, size_t column)
{
	return rows->is_remark[column] && !rows->verbatim;
}

static size_t widest_cell(const struct kp_rows *rows, size_t column, size_t max_text)
{
	size_t widest = 0;
	for (size_t row = 0; row < rows->row_count; row++) {
		struct kp_cell cell = rows->cell(rows->source, row, column);
		widest = KP_MAX(widest, cell.type == KP_CELL_TEXT
						? strnlen(cell.text, max_text)
						: strlen(kp_format_cell(cell).text));
	}
	return widest;
}

static void add_remarks(struct kp_text_table *table, const struct kp_rows *rows, size_t row)
{
	KP_AUTO_FREE char *text = NULL;
	for (size_t column = 0; column < rows->column_count; column++) {
		struct kp_cell cell = is_remark(rows, column)
					      ? rows->cell(rows->source, row, column)
					      : kp_empty_cell();
		if (cell.type != KP_CELL_TEXT)
			continue;
		KP_AUTO_FREE char *shown = kp_escaped(cell.text, KP_ESCAPE_CONTROLS);
		KP_AUTO_FREE char *before = text;
		text = kp_writer_format(table->writer, "%s%s: %s\n", before ?: "",
					rows->columns[column]->name, shown ?: "");
		table->writer->failed |= !shown;
	}
	if (text)
		kp_text_table_remark(table, text);
}

static void add_part(struct kp_text_table *table, size_t part, const void *context)
{
	const struct kp_rows *rows = context;
	size_t end = KP_MIN((part + 1) * ROWS_IN_PART, rows->row_count);
	for (size_t row = part * ROWS_IN_PART; row < end && !ferror(table->writer->out); row++) {
		for (size_t column = 0; column < rows->column_count; column++) {
			struct kp_cell cell = rows->cell(rows->source, row, column);
			if (is_remark(rows, column))
				kp_text_table_text(table, "");
			else if (rows->widths[column])
				add_fixed_cell(table, cell, table->widths[column]);
			else
				add_cell(table, cell);
		}
		kp_text_table_end_row(table);
		add_remarks(table, rows, row);
	}
	if (rows->omitted.count && rows->row_count / ROWS_IN_PART == part) {
		kp_text_table_count(table, rows->omitted.hits);
		kp_text_table_percent(table, rows->omitted.percent);
		kp_text_table_printf(table, "(%zu more)", rows->omitted.count);
		kp_text_table_end_row(table);
	}
}

static void write_rows(const struct kp_rows *rows, struct kp_writer *writer)
{
	struct kp_text_column columns[KP_MAX_COLUMNS];
	struct kp_text_table table = { writer, columns, rows->column_count,
				       .untitled = rows->continued };
	for (size_t i = 0; i < rows->column_count; i++) {
		const struct kp_column *column = rows->columns[i];
		columns[i].title = is_remark(rows, i) ? "" : column->name;
		columns[i].flags = column->type == KP_CELL_TEXT ? KP_COLUMN_NAME : KP_COLUMN_NUMBER;
		columns[i].flags |= column->minor ? KP_COLUMN_MINOR : 0;
		if (rows->verbatim)
			table.widths[i] =
				rows->widths[i] ?: widest_cell(rows, i, writer->width / 2);
	}
	if (rows->verbatim)
		kp_text_table_stream(&table, KP_STYLE_PLAIN);

	kp_text_table_write_parts(
		&table,
		(struct kp_text_parts){ rows->row_count / ROWS_IN_PART + 1, add_part, rows });
}

/* The titles are written with the rows, because the cells decide their widths. */
const struct kp_row_ops kp_text_ops = { .rows = write_rows };
