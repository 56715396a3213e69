/* linetable.h - find the source line of an address from DWARF. Only for the worker.
 *
 * Opening reads the DIE of every compilation unit, because clang writes no .debug_aranges. The rest
 * of a unit is read at the first query for an address in the unit.
 */
#ifndef KP_CODE_DEBUGINFO_LINETABLE_H
#define KP_CODE_DEBUGINFO_LINETABLE_H

#include "code/debuginfo/line.h"
#include "code/symbols/kmod.h"

struct kp_line_table;

/* `alt` is the dwz file, or NULL. For a .ko, `layout` gives the addresses of the sections, and must
 * outlive the table. */
struct kp_line_table *kp_line_table_open(struct kp_elf *elf, const struct kp_elf *alt,
					 const struct kp_kmod_layout *layout, struct kp_error *err);
void kp_line_table_close(struct kp_line_table *table); /* accepts NULL */

/* Sets *id to the id of the line, or to KP_NO_LINE. False if memory ran out. */
bool kp_line_table_find(struct kp_line_table *table, uint64_t address, uint32_t *id);

/* All the lines found so far, including their callers. Valid until the next search. */
kp_lines kp_line_table_found(const struct kp_line_table *table);

#endif
