/* linetable.h - find the source line of an address. Only for the worker.
 *
 * Lines come from DWARF or, where that has none, from Go's own table. Opening reads the DIE of
 * every compilation unit, because clang writes no .debug_aranges. The rest of a unit is read at the
 * first query for an address in the unit.
 */
#ifndef KP_CODE_DEBUGINFO_LINETABLE_H
#define KP_CODE_DEBUGINFO_LINETABLE_H

#include "code/debuginfo/line.h"
#include "code/debuginfo/split_files.h"
#include "code/symbols/kmod.h"

/* All are borrowed, and must outlive the table. */
struct kp_line_sources {
	struct kp_elf *dwarf;     /* or NULL */
	const struct kp_elf *alt; /* the dwz file, or NULL */
	const kp_split_files *split;
	const struct kp_kmod_layout *layout; /* for a .ko: the addresses of its sections */
	const struct kp_elf *program;        /* or NULL */
	const struct kp_image *image;
};

struct kp_line_table;

/* NULL if memory ran out. If the DWARF cannot be read, the table does without it, and *problem says
 * why; otherwise the text of *problem is empty. */
struct kp_line_table *kp_line_table_open(const struct kp_line_sources *sources,
					 struct kp_error *problem);
void kp_line_table_close(struct kp_line_table *table); /* accepts NULL */

/* Sets *id to the id of the line, or to KP_NO_LINE. False if memory ran out.
 *
 * `is_shared` says that different functions share the code. The line then has no inlined calls: a
 * linker keeps those of one function and discards the others', so they cannot even be compared. */
bool kp_line_table_find(struct kp_line_table *table, uint64_t address, bool is_shared,
			uint32_t *id);

/* All the lines found so far, including their callers. Valid until the next search. */
kp_lines kp_line_table_found(const struct kp_line_table *table);

/* The skeletons that searches have reached, and whose split units were in none of the files. */
const kp_skeletons *kp_line_table_unresolved(const struct kp_line_table *table);

#endif
