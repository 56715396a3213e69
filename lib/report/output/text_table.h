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

enum kp_grid_kind {
	KP_GRID_FIGURE, /* to the right */
	KP_GRID_LABEL,  /* to the left */
	KP_GRID_NAME,   /* to the left, and may be shortened */
	KP_GRID_BAR,
};

struct kp_grid_column {
	const char *title;
	enum kp_grid_kind kind;
	bool minor;
};

struct kp_grid {
	struct kp_page *page;
	struct kp_grid_column columns[KP_MAX_COLUMNS];
	size_t column_count;
	size_t indent;
	bool untitled;
	KP_VEC(struct kp_grid_cell {
		char *text;
		double share; /* of a bar */
		char *remark; /* to go under its row, or NULL */
	}) cells;
};

void kp_grid_init(struct kp_grid *grid, struct kp_page *page, const struct kp_grid_column *columns,
		  size_t column_count);

/* Writes the grid, and frees it. */
void kp_grid_finish(struct kp_grid *grid);

void kp_grid_text(struct kp_grid *grid, const char *format, ...) KP_PRINTF(2, 3);
void kp_grid_figure(struct kp_grid *grid, struct kp_figure figure);
void kp_grid_blank(struct kp_grid *grid);

/* A bar whose length is this percentage of its column. */
void kp_grid_bar(struct kp_grid *grid, double percent);

/* Puts text under the row that has just been added. Each of its lines is a paragraph. */
void kp_grid_remark(struct kp_grid *grid, const char *text);

/* Leaves the rest of the row blank. */
void kp_grid_end_row(struct kp_grid *grid);

#endif
