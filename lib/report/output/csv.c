/* csv.c - the tsv and csv formats: a line of column names, then one line for each row. */
#include "base/cleanup.h"
#include "base/text.h"
#include "report/output/writer.h"

static bool put_csv_text(const char *text, FILE *out)
{
	KP_AUTO_FREE char *safe = kp_escaped(text, KP_ESCAPE_CONTROLS);
	if (!safe)
		return false;
	/* A semicolon is quoted too, since it separates spreadsheet cells in some locales. */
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

static void put_cell(struct kp_cell cell, bool last, char separator, struct kp_writer *writer)
{
	if (cell.type != KP_CELL_TEXT)
		fputs(kp_format_cell(cell).text, writer->out);
	else if (separator == '\t')
		kp_put_escaped(cell.text, KP_ESCAPE_REVERSIBLY, writer->out);
	else
		writer->failed |= !put_csv_text(cell.text, writer->out);
	fputc(last ? '\n' : separator, writer->out);
}

static void put_names(const struct kp_rows *rows, char separator, struct kp_writer *writer)
{
	for (size_t i = 0; i < rows->column_count; i++)
		put_cell(kp_text_cell(rows->columns[i]->name), i + 1 == rows->column_count,
			 separator, writer);
}

static void put_rows(const struct kp_rows *rows, char separator, struct kp_writer *writer)
{
	for (size_t row = 0; row < rows->row_count && !ferror(writer->out); row++) {
		for (size_t i = 0; i < rows->column_count; i++)
			put_cell(rows->cell(rows->source, row, i), i + 1 == rows->column_count,
				 separator, writer);
	}
}

static void tsv_begin(const struct kp_rows *rows, struct kp_writer *writer)
{
	put_names(rows, '\t', writer);
}

static void tsv_rows(const struct kp_rows *rows, struct kp_writer *writer)
{
	put_rows(rows, '\t', writer);
}

static void csv_begin(const struct kp_rows *rows, struct kp_writer *writer)
{
	put_names(rows, ',', writer);
}

static void csv_rows(const struct kp_rows *rows, struct kp_writer *writer)
{
	put_rows(rows, ',', writer);
}

const struct kp_row_ops kp_tsv_ops = { tsv_begin, tsv_rows, NULL };
const struct kp_row_ops kp_csv_ops = { csv_begin, csv_rows, NULL };
