/* section.h - the sections of the text report that are about hits, and what they share. */
#ifndef KP_REPORT_TEXT_SECTION_H
#define KP_REPORT_TEXT_SECTION_H

#include <limits.h>

#include "report/annotate/annotate.h"
#include "report/output/text_table.h"

enum {
	KP_CLUE_PERCENT = 3 /* the least share of a function that gets a hint, outside a zoom */
};

/* Sections are written for one event at a time. */
struct kp_section {
	const struct kp_view *view;
	struct kp_writer *page;
	uint8_t event;
};

void kp_write_full_report(const struct kp_view *view, struct kp_writer *page); /* full_report.c */

/* These write nothing unless the profile is merged, or has several events. */
void kp_write_runs(const struct kp_view *view, struct kp_writer *page);        /* merged_runs.c */
void kp_write_multi_event(const struct kp_view *view, struct kp_writer *page); /* multi_event.c */

void kp_write_processes(const struct kp_section *section);         /* overview.c */
void kp_write_modules(const struct kp_section *section);           /* overview.c */
void kp_write_hottest_functions(const struct kp_section *section); /* overview.c */
void kp_write_drivers(const struct kp_section *section);           /* drivers.c */
void kp_write_calls(const struct kp_section *section);             /* probes.c */
void kp_write_callers(const struct kp_section *section);           /* callers.c */
void kp_write_next(const struct kp_section *section);              /* next_command.c */
void kp_write_zoom(const struct kp_section *section,
		   const struct kp_zoom *zoom); /* zoom_section.c */

/* annotation.c */
void kp_write_annotations(const struct kp_section *section, const kp_function_indices *functions);
void kp_write_hottest_annotations(const struct kp_section *section);

/* Groups the event's bins by a list of keys. If memory runs out, the table is empty and the page
 * has failed. */
void kp_section_groups(const struct kp_section *section, const char *keys,
		       struct kp_selection selection, struct kp_groups *table);
void kp_section_groups_by(const struct kp_section *section, const struct kp_grouping *grouping,
			  struct kp_selection selection, struct kp_groups *table);

bool kp_section_is_clock(const struct kp_section *section);

/* The title and the cell of a column of weights: CPU time for a clock, else a count of events. */
const char *kp_section_weight_title(const struct kp_section *section);
struct kp_number_text kp_section_weight(const struct kp_section *section,
					const struct kp_group *row);

struct kp_module_label {
	char text[PATH_MAX + sizeof " (build 01234567)"];
};

/* A module's name; or its path, if another module has the same name; and the start of its build id,
 * if another has the same path. Empty for a row with no bin. */
struct kp_module_label kp_section_module_label(const struct kp_section *section,
					       const struct kp_bin *bin);

/* Adds a row's inclusive share, or a blank. Those of the rows that were cut cannot be added up. */
void kp_section_add_inclusive(struct kp_text_table *grid, const struct kp_groups *table,
			      const struct kp_group *row);

/* Adds the name of a row's function, marked if it is in doubt; or, for a table's rest, how many
 * rows that stands for. */
void kp_section_add_function(const struct kp_section *section, struct kp_text_table *grid,
			     const struct kp_groups *table, const struct kp_group *row);

/* The clues about a row's function, in lines, for the caller to free. NULL if there are none. */
char *kp_section_clues(const struct kp_section *section, const struct kp_group *row);

/* Puts them under the row. False if there are none. */
bool kp_section_add_clues(const struct kp_section *section, struct kp_text_table *grid,
			  const struct kp_group *row);

/* Walks a table's rows, and last the sum of those that were cut, which has no bin. */
const struct kp_group *kp_section_next_group(const struct kp_groups *table,
					     const struct kp_group *row);

#define KP_EACH_GROUP(row, table)                                                  \
	for (const struct kp_group *row = kp_section_next_group(table, NULL); row; \
	     (row) = kp_section_next_group(table, row))

#endif
