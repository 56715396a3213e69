/* section.h - the sections of the full text report, and the helpers that they share.
 *
 * Each function writes one section, or nothing if the section does not apply. Running out of memory
 * fails the writer. Functions are in section.c unless another file is named.
 */
#ifndef KP_REPORT_TEXT_SECTION_H
#define KP_REPORT_TEXT_SECTION_H

#include <limits.h>

#include "report/annotate/annotate.h"
#include "report/output/text_table.h"

enum {
	KP_HOTTEST_FUNCTIONS = 20, /* the rows of that table, without --top */
	KP_CLUE_PERCENT = 3        /* outside a zoom, the least share that gets clues */
};

/* Sections are written for one event at a time. */
struct kp_section {
	const struct kp_view *view;
	struct kp_writer *writer;
	uint8_t event;
};

void kp_write_full_report(const struct kp_view *view, struct kp_writer *writer); /* full_report.c */
void kp_write_runs(const struct kp_view *view, struct kp_writer *writer);        /* merged_runs.c */
void kp_write_multi_event(const struct kp_view *view, struct kp_writer *writer); /* multi_event.c */

void kp_write_finding(const struct kp_section *section);           /* finding.c */
void kp_write_containers(const struct kp_section *section);        /* containers.c */
void kp_write_processes(const struct kp_section *section);         /* overview.c */
void kp_write_modules(const struct kp_section *section);           /* overview.c */
void kp_write_hottest_functions(const struct kp_section *section); /* overview.c */
void kp_write_drivers(const struct kp_section *section);           /* drivers.c */
void kp_write_calls(const struct kp_section *section);             /* probes.c */
void kp_write_callers(const struct kp_section *section);           /* callers.c */
void kp_write_next(const struct kp_section *section);              /* next_command.c */
void kp_write_zoom(const struct kp_section *section,
		   const struct kp_zoom *zoom); /* zoom_section.c */

/* drivers.c: the commonest paths of a group's driver, a line for each. The caller frees the text.
 * NULL if there are none. */
char *kp_section_driver_paths(const struct kp_section *section, const struct kp_group *driver,
			      size_t max_count);

/* overview.c: how many processes with this name have hits. */
size_t kp_section_count_processes(const struct kp_section *section, const char *comm);

/* annotation.c */
void kp_write_annotations(const struct kp_section *section, const kp_function_indices *functions);
void kp_write_hottest_annotations(const struct kp_section *section);

/* These group the event's bins by keys, or by one field. If memory runs out, there are no groups.
 */
void kp_section_groups(const struct kp_section *section, const char *keys,
		       struct kp_selection selection, struct kp_groups *groups);
void kp_section_groups_by(const struct kp_section *section, const struct kp_field *field,
			  struct kp_selection selection, struct kp_groups *groups);

/* Adds a cell that lists the names of the processes in a selection, within `room` if possible. */
void kp_section_add_comms(const struct kp_section *section, struct kp_text_table *table,
			  struct kp_selection selection, size_t room);

bool kp_section_is_clock(const struct kp_section *section);

/* The title and the cell of a column of weights: CPU time for a clock, else a count of events. */
const char *kp_section_weight_title(const struct kp_section *section);
struct kp_number_text kp_section_weight(const struct kp_section *section,
					const struct kp_group *group);

struct kp_module_label {
	char text[PATH_MAX + sizeof " (build 01234567)"];
};

/* A module's name, or its path if another module has the same name. The start of the build id is
 * added if another module has the same path. Empty if `bin` is NULL. */
struct kp_module_label kp_section_module_label(const struct kp_section *section,
					       const struct kp_bin *bin);

/* Adds a group's inclusive share, or a blank. The shares of omitted groups cannot be summed. */
void kp_section_add_inclusive(struct kp_text_table *table, const struct kp_groups *groups,
			      const struct kp_group *group);

/* Adds the name of a group's function. For `rest`, the only case that needs `groups`, adds the
 * number of omitted groups. */
void kp_section_add_function(const struct kp_section *section, struct kp_text_table *table,
			     const struct kp_groups *groups, const struct kp_group *group);

/* clues.c: the clues about a group's function, or what hits in that kernel function mean. The
 * caller frees the text. NULL if there is nothing to say. */
char *kp_section_clues(const struct kp_section *section, const struct kp_group *group);

/* clues.c: groups the hits of a locking function by the function that used the lock. *bins holds
 * the bins that the groups refer to. */
void kp_section_lock_users(const struct kp_section *section, const struct kp_bin *function,
			   kp_bin_list *bins, struct kp_groups *users);

/* clues.c: puts the clues under the last row of the table. False if there are none. */
bool kp_section_add_clues(const struct kp_section *section, struct kp_text_table *table,
			  const struct kp_group *group);

/* Walks the groups, and then `rest` if any were omitted. `rest` has no bin. */
const struct kp_group *kp_section_next_group(const struct kp_groups *groups,
					     const struct kp_group *group);

#define KP_EACH_GROUP(group, groups)                                                    \
	for (const struct kp_group *group = kp_section_next_group(groups, NULL); group; \
	     (group) = kp_section_next_group(groups, group))

#endif
