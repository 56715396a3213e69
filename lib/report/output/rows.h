/* rows.h - the table model that all row formats write: named columns, and rows of typed cells.
 *
 * A struct kp_rows holds no data. It fetches each cell from `source`, which must outlive it.
 */
#ifndef KP_REPORT_OUTPUT_ROWS_H
#define KP_REPORT_OUTPUT_ROWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json_object;
struct kp_aliases;
struct kp_writer;

enum {
	KP_MAX_COLUMNS = 40
};

enum kp_cell_type {
	KP_CELL_EMPTY,
	KP_CELL_TEXT,  /* any bytes */
	KP_CELL_COUNT, /* a quantity */
	KP_CELL_ID,    /* an identifier, such as a pid */
	KP_CELL_ADDRESS,
	KP_CELL_PERCENT,
	KP_CELL_DECIMAL, /* a fixed-point quantity */
};

struct kp_cell {
	enum kp_cell_type type;
	uint8_t places; /* for a decimal: how many digits of `number` follow the point */
	union {
		const char *text;
		uint64_t number;
		double percent;
	};
	const struct kp_aliases
		*aliases; /* of a function's name, or NULL; only for the text format */
};

struct kp_column {
	const char *name;
	enum kp_cell_type type; /* of the cells that are not empty */
	bool minor;             /* the text format drops it if the line would be too long */
};

struct kp_rows {
	const struct kp_column *columns[KP_MAX_COLUMNS];
	size_t column_count, row_count;
	const void *source;
	struct kp_cell (*cell)(const void *source, size_t row, size_t column);

	/* Builds the JSON summary, which the caller releases. NULL if memory ran out. */
	struct json_object *(*summarise)(const void *source);

	/* Rows that come over time are written in batches. A whole table leaves these zeroed. */
	bool continued, unfinished; /* a batch came before this one; a batch will follow */
	uint64_t earlier_rows;

	/* Rows are not fitted to the page, so that each line can be searched and compared. Text is
	 * shortened only in a column that is given a width. */
	bool verbatim;
	uint8_t widths[KP_MAX_COLUMNS]; /* of verbatim columns; 0 to measure the cells */

	/* Unless the rows are verbatim, the text format puts these columns under each row. */
	bool is_remark[KP_MAX_COLUMNS];

	/* The sum of the rows that were omitted. The text format shows it, if `count` is not 0. */
	struct kp_omitted {
		size_t count;
		uint64_t hits;
		double percent;
	} omitted;
};

/* A row format. kp_write_rows() calls `begin` for the first batch, `rows` for each batch, and `end`
 * for the last batch. `begin` and `end` may be NULL. */
struct kp_row_ops {
	void (*begin)(const struct kp_rows *rows, struct kp_writer *writer);
	void (*rows)(const struct kp_rows *rows, struct kp_writer *writer);
	void (*end)(const struct kp_rows *rows, struct kp_writer *writer);
};

extern const struct kp_row_ops kp_text_ops;               /* aligned.c */
extern const struct kp_row_ops kp_tsv_ops, kp_csv_ops;    /* csv.c */
extern const struct kp_row_ops kp_json_ops, kp_jsonl_ops; /* json.c */

void kp_rows_add_columns(struct kp_rows *rows, const struct kp_column *columns, size_t count);

static inline struct kp_cell kp_empty_cell(void)
{
	return (struct kp_cell){ .type = KP_CELL_EMPTY };
}

/* NULL and "" make an empty cell. */
static inline struct kp_cell kp_text_cell(const char *text)
{
	return text && *text ? (struct kp_cell){ KP_CELL_TEXT, .text = text } : kp_empty_cell();
}

static inline struct kp_cell kp_name_cell(const char *name, const struct kp_aliases *aliases)
{
	struct kp_cell cell = kp_text_cell(name);
	cell.aliases = aliases;
	return cell;
}

static inline struct kp_cell kp_number_cell(enum kp_cell_type type, uint64_t number)
{
	return (struct kp_cell){ type, .number = number };
}

static inline struct kp_cell kp_percent_cell(double percent)
{
	return (struct kp_cell){ KP_CELL_PERCENT, .percent = percent };
}

static inline struct kp_cell kp_decimal_cell(uint64_t number, uint8_t places)
{
	return (struct kp_cell){ KP_CELL_DECIMAL, .number = number, .places = places };
}

struct kp_number_text {
	char text[40];
};

/* Formats a numeric cell for scripts. Returns "" for a text cell or an empty cell. */
struct kp_number_text kp_format_cell(struct kp_cell cell);

/* Orders two cells of one column. */
int kp_cell_compare(struct kp_cell a, struct kp_cell b);

#endif
