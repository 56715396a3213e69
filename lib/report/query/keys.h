/* keys.h - the things that hits can be grouped by, and the columns that each brings.
 *
 * A key is a list of fields. Two bins are in one row if every field gives both the same identity,
 * so a new key is one row here, and works with every other key and format.
 */
#ifndef KP_REPORT_QUERY_KEYS_H
#define KP_REPORT_QUERY_KEYS_H

#include "report/output/rows.h"
#include "report/query/view.h"

struct kp_field {
	struct kp_column column;
	struct kp_cell (*cell)(const struct kp_view *view, const struct kp_bin *bin);
	/* NULL if another field of the same key decides this one. */
	uint64_t (*identity)(const struct kp_view *view, const struct kp_bin *bin);
};

struct kp_key {
	const char *name;
	const struct kp_field *fields[8]; /* ended by NULL */
};

/* A row with no name ends them. */
extern const struct kp_key kp_keys[];

/* Each accepts NULL. */
struct kp_cell kp_file_cell(const struct kp_line *line);
struct kp_cell kp_line_cell(const struct kp_line *line);

/* The fields of some keys, in order, none twice. A zeroed grouping has none. */
struct kp_grouping {
	const struct kp_field *fields[KP_MAX_COLUMNS];
	size_t count;
};

/* Adds the keys in a list such as "module,process". */
int kp_grouping_add(struct kp_grouping *grouping, const char *list, struct kp_error *err);

bool kp_grouping_has(const struct kp_grouping *grouping, const char *column);

#endif
