/* text_table.h - lay out and pad the columns of a table for people.
 *
 * Add cells from left to right and from top to bottom, and then call kp_text_table_finish(). The
 * table is fitted to the writer's width: bars shrink first, then minor columns are dropped, then
 * the widest names are shortened. Numbers are never shortened. A column with no title and only
 * blank cells takes no room. Cells are escaped here; running out of memory fails the writer.
 */
#ifndef KP_REPORT_OUTPUT_TEXT_TABLE_H
#define KP_REPORT_OUTPUT_TEXT_TABLE_H

#include "base/containers/vec.h"
#include "base/macros.h"
#include "code/symbols/aliases.h"
#include "report/output/writer.h"

enum {
	KP_COLUMN_NUMBER = 1 << 0, /* aligned right */
	KP_COLUMN_LABEL = 1 << 1,  /* aligned left */
	KP_COLUMN_NAME = 1 << 2,   /* aligned left, and may be shortened */
	KP_COLUMN_BAR = 1 << 3,
	KP_COLUMN_MINOR = 1 << 4, /* add this to one of the above if the column may be dropped */
};

struct kp_text_column {
	const char *title;
	unsigned int flags;
};

struct kp_text_table {
	struct kp_writer *writer;
	const struct kp_text_column *columns; /* borrowed */
	size_t column_count;
	size_t indent;
	bool untitled, streams;
	size_t widths[KP_MAX_COLUMNS]; /* 0 hides a column */
	KP_VEC(struct kp_text_cell {
		char *text;
		double share;                     /* the part of its column that a bar fills */
		char *remark;                     /* text to go under the row, or NULL */
		const struct kp_aliases *aliases; /* whose mark is yet to be appended, or NULL */
		bool lists_aliases;
	}) cells;
};

/* An empty table with an array of columns. */
#define KP_TEXT_TABLE(writer, array) \
	((struct kp_text_table){ writer, array, .column_count = KP_COUNT(array) })

/* For rows that must be written before later rows are known. Set `widths`, and call this to write
 * the titles. kp_text_table_end_row() then writes each row at once. Nothing is fitted: a column
 * widens only for its title, and a wider cell pushes the rest of its row right. */
void kp_text_table_stream(struct kp_text_table *table, enum kp_style title_style);

/* Writes the table, unless it streams or has no rows, and frees it. */
void kp_text_table_finish(struct kp_text_table *table);

/* The rows of a table that may be too large to hold, in parts. */
struct kp_text_parts {
	size_t count;
	void (*add)(struct kp_text_table *table, size_t part, const void *context); /* whole rows */
	const void *context;
};

/* As kp_text_table_finish(), for an empty table. It holds one part at a time, and so adds each part
 * up to three times. */
void kp_text_table_write_parts(struct kp_text_table *table, struct kp_text_parts parts);

/* Each adds one cell. */
void kp_text_table_text(struct kp_text_table *table, const char *text);
void kp_text_table_printf(struct kp_text_table *table, const char *format, ...) KP_PRINTF(2, 3);
void kp_text_table_number(struct kp_text_table *table, struct kp_number_text number);
void kp_text_table_bar(struct kp_text_table *table, double percent); /* of the column's width */
#define kp_text_table_count(table, n) kp_text_table_number(table, kp_format_count((double)(n)))
#define kp_text_table_percent(table, p) kp_text_table_number(table, kp_format_percent(p))

/* Marks the name in the last cell with the different functions that share its code, if any: by name
 * if there is room, and otherwise by number. With `lists`, names that the mark leaves out go under
 * the row. They always do if there is no room for a mark. */
void kp_text_table_mark(struct kp_text_table *table, const struct kp_aliases *aliases, bool lists);

/* Puts text under the row that has just been completed. Each line of the text is a paragraph. */
void kp_text_table_remark(struct kp_text_table *table, const char *text);

/* Leaves the rest of the row blank. */
void kp_text_table_end_row(struct kp_text_table *table);

#endif
