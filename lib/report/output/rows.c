#include "report/output/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

void kp_rows_add_columns(struct kp_rows *rows, const struct kp_column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		rows->columns[rows->column_count++] = &columns[i];
}

struct kp_number_text kp_format_cell(struct kp_cell cell)
{
	uint64_t one = 1;
	for (int i = 0; i < cell.places; i++)
		one *= 10;
	struct kp_number_text result = { "" };
	if (cell.type == KP_CELL_DECIMAL)
		snprintf(result.text, sizeof result.text, "%" PRIu64 ".%0*" PRIu64,
			 cell.number / one, cell.places, cell.number % one);
	else if (cell.type == KP_CELL_COUNT || cell.type == KP_CELL_ID)
		snprintf(result.text, sizeof result.text, "%" PRIu64, cell.number);
	else if (cell.type == KP_CELL_ADDRESS)
		snprintf(result.text, sizeof result.text, "0x%" PRIx64, cell.number);
	else if (cell.type == KP_CELL_PERCENT)
		snprintf(result.text, sizeof result.text, "%.3f", cell.percent);
	return result;
}

int kp_cell_compare(struct kp_cell a, struct kp_cell b)
{
	if (a.type != b.type || a.type == KP_CELL_EMPTY)
		return KP_COMPARE(b.type, a.type);
	if (a.type == KP_CELL_TEXT)
		return strcmp(a.text, b.text);
	return a.type == KP_CELL_PERCENT ? KP_COMPARE(a.percent, b.percent)
					 : KP_COMPARE(a.number, b.number);
}
