/* The text format of a sheet: its columns, aligned. */
#include "base/macros.h"
#include "base/text.h"
#include "report/output/format.h"
#include "report/output/shorten.h"
#include "report/output/text_table.h"

static void add_cell(struct kp_text_table *grid, struct kp_cell cell)
{
	if (cell.type == KP_CELL_TEXT)
		kp_text_table_printf(grid, "%s", cell.text);
	else if (cell.type == KP_CELL_COUNT)
		kp_text_table_number(grid, kp_format_count((double)cell.number));
	else if (cell.type == KP_CELL_PERCENT)
		kp_text_table_number(grid, kp_format_percent(cell.percent));
	else
		kp_text_table_number(grid, kp_format_cell(cell));
}

/* Text overflows its column and is not cut, so that each line can be searched and compared. */
static void put_verbatim(const char *text, enum kp_cell_type type, size_t width, bool last,
			 struct kp_writer *page)
{
	KP_AUTO_FREE char *safe = kp_escaped(text, KP_ESCAPE_CONTROLS);
	page->failed |= !safe;
	int blanks = (int)kp_sub_sat(width, kp_text_width(safe ?: ""));
	if (type != KP_CELL_TEXT)
		fprintf(page->out, "%*s", blanks, "");
	fputs(safe ?: "", page->out);
	if (last)
		fputc('\n', page->out);
	else
		fprintf(page->out, "%*s  ", type == KP_CELL_TEXT ? blanks : 0, "");
}

static size_t widest_cell(const struct kp_rows *sheet, size_t column, const struct kp_writer *page)
{
	size_t widest = 0;
	for (size_t row = 0; row < sheet->row_count; row++) {
		struct kp_cell cell = sheet->cell(sheet->source, row, column);
		widest = KP_MAX(widest, cell.type == KP_CELL_TEXT
						? strnlen(cell.text, page->width / 2)
						: strlen(kp_format_cell(cell).text));
	}
	return widest;
}

static void write_verbatim(const struct kp_rows *sheet, struct kp_writer *page)
{
	size_t widths[KP_MAX_COLUMNS];
	size_t last = sheet->column_count - 1;
	for (size_t column = 0; column <= last; column++) {
		widths[column] = KP_MAX(strlen(sheet->columns[column]->name),
					sheet->widths[column] ?: widest_cell(sheet, column, page));
		if (!sheet->continued)
			put_verbatim(sheet->columns[column]->name, sheet->columns[column]->type,
				     widths[column], column == last, page);
	}
	for (size_t row = 0; row < sheet->row_count && !ferror(page->out); row++) {
		for (size_t column = 0; column <= last; column++) {
			struct kp_cell cell = sheet->cell(sheet->source, row, column);
			struct kp_number_text figure = kp_format_cell(cell);
			put_verbatim(cell.type == KP_CELL_TEXT ? cell.text : figure.text,
				     sheet->columns[column]->type, widths[column], column == last,
				     page);
		}
	}
}

static void write_fitted(const struct kp_rows *sheet, struct kp_writer *page)
{
	struct kp_text_table_column columns[KP_MAX_COLUMNS];
	for (size_t i = 0; i < sheet->column_count; i++) {
		const struct kp_column *column = sheet->columns[i];
		columns[i] = (struct kp_text_table_column){ column->name,
							    column->type == KP_CELL_TEXT
								    ? KP_COLUMN_NAME
								    : KP_COLUMN_NUMBER,
							    column->minor };
	}

	struct kp_text_table grid;
	kp_text_table_init(&grid, page, columns, sheet->column_count);
	for (size_t row = 0; row < sheet->row_count; row++) {
		for (size_t column = 0; column < sheet->column_count; column++)
			add_cell(&grid, sheet->cell(sheet->source, row, column));
	}
	if (sheet->omitted.count) {
		kp_text_table_number(&grid, kp_format_count((double)sheet->omitted.hits));
		kp_text_table_number(&grid, kp_format_percent(sheet->omitted.percent));
		kp_text_table_printf(&grid, "(%zu more)", sheet->omitted.count);
		kp_text_table_end_row(&grid);
	}
	kp_text_table_finish(&grid);
}

int kp_write_columns(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err)
{
	(sheet->verbatim ? write_verbatim : write_fitted)(sheet, page);
	return page->failed ? kp_no_memory(err) : 0;
}
