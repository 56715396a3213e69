/* text_table.h - a table for people, fitted to the width of a page.
 *
 * Add cells from left to right and from top to bottom. When room is short, bars shrink first, then
 * minor columns go, then the widest names are shortened; figures never are. A column with no
 * title and only blanks takes no room.
 */
#ifndef KP_REPORT_OUTPUT_TEXT_TABLE_H
#define KP_REPORT_OUTPUT_TEXT_TABLE_H

#include "base/containers/vec.h"
#include "report/output/writer.h"

enum kp_text_table_kind {
	KP_COLUMN_NUMBER, /* to the right */
	KP_COLUMN_LABEL,  /* to the left */
	KP_COLUMN_NAME,   /* to the left, and may be shortened */
	KP_COLUMN_BAR,
};

struct kp_text_table_column {
	const char *title;
	enum kp_text_table_kind kind;
	bool minor;
};

struct kp_text_table {
	struct kp_writer *page;
	struct kp_text_table_column columns[KP_MAX_COLUMNS];
	size_t column_count;
	size_t indent;
	bool untitled;
	KP_VEC(struct kp_text_table_cell {
		char *text;
		double share; /* of a bar */
		char *remark; /* to go under its row, or NULL */
	}) cells;
};

void kp_text_table_init(struct kp_text_table *grid, struct kp_writer *page,
			const struct kp_text_table_column *columns, size_t column_count);

/* Writes the grid, and frees it. */
void kp_text_table_finish(struct kp_text_table *grid);

void kp_text_table_printf(struct kp_text_table *grid, const char *format, ...) KP_PRINTF(2, 3);
void kp_text_table_number(struct kp_text_table *grid, struct kp_number_text figure);
void kp_text_table_blank(struct kp_text_table *grid);

/* A bar whose length is this percentage of its column. */
void kp_text_table_bar(struct kp_text_table *grid, double percent);

/* Puts text under the row that has just been added. Each of its lines is a paragraph. */
void kp_text_table_remark(struct kp_text_table *grid, const char *text);

/* Leaves the rest of the row blank. */
void kp_text_table_end_row(struct kp_text_table *grid);

#endif
