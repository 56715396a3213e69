/* The tsv and csv formats: a line of names, then one line for each row, and nothing else. */
#include "base/cleanup.h"
#include "base/text.h"
#include "report/output/format.h"

struct dialect {
	char separator;
	bool (*put_text)(const char *text, FILE *out);
};

static bool put_tsv_text(const char *text, FILE *out)
{
	kp_put_escaped(text, KP_ESCAPE_REVERSIBLY, out);
	return true;
}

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

static int write_delimited(const struct kp_rows *sheet, struct dialect dialect, FILE *out,
			   struct kp_error *err)
{
	size_t last = sheet->column_count - 1;
	for (size_t column = 0; column <= last && !sheet->continued; column++) {
		if (!dialect.put_text(sheet->columns[column]->name, out))
			return kp_no_memory(err);
		fputc(column < last ? dialect.separator : '\n', out);
	}

	for (size_t row = 0; row < sheet->row_count && !ferror(out); row++) {
		for (size_t column = 0; column <= last; column++) {
			struct kp_cell cell = sheet->cell(sheet->source, row, column);
			if (cell.type != KP_CELL_TEXT)
				fputs(kp_format_cell(cell).text, out);
			else if (!dialect.put_text(cell.text, out))
				return kp_no_memory(err);
			fputc(column < last ? dialect.separator : '\n', out);
		}
	}
	return 0;
}

int kp_write_tsv(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err)
{
	return write_delimited(sheet, (struct dialect){ '\t', put_tsv_text }, page->out, err);
}

int kp_write_csv(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err)
{
	return write_delimited(sheet, (struct dialect){ ',', put_csv_text }, page->out, err);
}
