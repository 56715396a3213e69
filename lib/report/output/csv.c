/* The tsv and csv formats: a line of names, then one line for each row, and nothing else. */
#include "base/cleanup.h"
#include "base/text.h"
#include "report/output/writer.h"

static bool put_csv_text(const char *text, FILE *out)
{
	KP_AUTO_FREE char *safe = kp_escaped(text, KP_ESCAPE_CONTROLS);
	if (!safe)
		return false;
	/* Where the list separator is a semicolon, a spreadsheet would start a new cell at one. */
	bool quoted = strpbrk(safe, ",\";");
	char first = safe[strspn(safe, " ")];
	if (quoted)
		fputc('"', out);
	if (first && strchr("=+-@", first))
		fputc('\'', out);
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	if (quoted)
		fputc('"', out);
	return true;
}

static void put_cell(struct kp_cell cell, bool last, char separator, struct kp_writer *page)
{
	if (cell.type != KP_CELL_TEXT)
		fputs(kp_format_cell(cell).text, page->out);
	else if (separator == '\t')
		kp_put_escaped(cell.text, KP_ESCAPE_REVERSIBLY, page->out);
	else
		page->failed |= !put_csv_text(cell.text, page->out);
	fputc(last ? '\n' : separator, page->out);
}

static void put_names(const struct kp_rows *sheet, char separator, struct kp_writer *page)
{
	for (size_t i = 0; i < sheet->column_count; i++)
		put_cell(kp_text_cell(sheet->columns[i]->name), i + 1 == sheet->column_count,
			 separator, page);
}

static void put_rows(const struct kp_rows *sheet, char separator, struct kp_writer *page)
{
	for (size_t row = 0; row < sheet->row_count && !ferror(page->out); row++) {
		for (size_t i = 0; i < sheet->column_count; i++)
			put_cell(sheet->cell(sheet->source, row, i), i + 1 == sheet->column_count,
				 separator, page);
	}
}

static void tsv_begin(const struct kp_rows *sheet, struct kp_writer *page)
{
	put_names(sheet, '\t', page);
}

static void tsv_rows(const struct kp_rows *sheet, struct kp_writer *page)
{
	put_rows(sheet, '\t', page);
}

static void csv_begin(const struct kp_rows *sheet, struct kp_writer *page)
{
	put_names(sheet, ',', page);
}

static void csv_rows(const struct kp_rows *sheet, struct kp_writer *page)
{
	put_rows(sheet, ',', page);
}

const struct kp_row_ops kp_tsv_ops = { tsv_begin, tsv_rows, NULL };
const struct kp_row_ops kp_csv_ops = { csv_begin, csv_rows, NULL };
