/* keys.h - the keys of --by, and the columns that each key adds.
 *
 * A key is a list of fields, and a field is one column. Two bins are in the same group if every
 * field gives them the same identity. A new key is one row of kp_keys[] and its fields, in keys.c.
 * It then works with every other key, every format and kprof diff.
 */
#ifndef KP_REPORT_QUERY_KEYS_H
#define KP_REPORT_QUERY_KEYS_H

#include "report/output/rows.h"
#include "report/query/view.h"

/* How kprof diff matches a field between two profiles. */
enum kp_match {
	KP_MATCH_VALUE,
	KP_MATCH_IGNORE,   /* it changes from run to run, as a pid does */
	KP_MATCH_BOUNDS,   /* ignored too, and empty for unnamed code in a rebuilt module */
	KP_MATCH_FUNCTION, /* by name; an unnamed function by address, within one build */
	KP_MATCH_CALLER,   /* as KP_MATCH_FUNCTION, for the calling frame */
	KP_MATCH_ADDRESS,  /* by value, but only within one build */
	KP_MATCH_BASE_NAME,
};

struct kp_field {
	struct kp_column column;
	struct kp_cell (*cell)(const struct kp_view *view, const struct kp_bin *bin);
	/* Equal within a group. NULL if another field of the key determines this field. */
	uint64_t (*identity)(const struct kp_view *view, const struct kp_bin *bin);
	enum kp_match match;
};

/* The fields that some reports treat specially. */
extern const struct kp_field kp_module_field, kp_path_field, kp_function_field, kp_origin_field,
	kp_line_field, kp_event_field, kp_caller_field, kp_syscall_field, kp_command_field,
	kp_aliases_field, kp_clue_field;

/* These are in no key. `comm` groups processes by name, so that a server's many workers count as
 * one. `code` is the driver in kernel mode, and otherwise the module. */
extern const struct kp_field kp_comm_field, kp_code_field;

struct kp_key {
	const char *name;
	const struct kp_field *fields[9]; /* ended by NULL */
};

/* A row with no name ends the table. */
extern const struct kp_key kp_keys[];

/* The pid or tid of a task in the list; empty if it is not known. */
struct kp_cell kp_task_id_cell(const kp_task_list *list, uint32_t index);

/* Each accepts NULL. */
struct kp_cell kp_file_cell(const struct kp_line *line);
struct kp_cell kp_line_cell(const struct kp_line *line);

/* The fields of some keys, in order and without duplicates. A zeroed grouping is empty. */
struct kp_grouping {
	const struct kp_field *fields[KP_MAX_COLUMNS];
	size_t count;
};

/* Adds the keys in a list such as "module,process". */
int kp_grouping_add(struct kp_grouping *grouping, const char *list, struct kp_error *err);

bool kp_grouping_has(const struct kp_grouping *grouping, const struct kp_field *field);

#endif
