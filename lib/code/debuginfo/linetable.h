/* linetable.h - the source line at an address of an image, by its DWARF. This is for a worker.
 *
 * Opening reads the head of each compilation unit, since clang writes no index of them. The rest of
 * a unit is read when an address in it is first asked about.
 */
#ifndef KP_CODE_DEBUGINFO_LINETABLE_H
#define KP_CODE_DEBUGINFO_LINETABLE_H

#include "base/error.h"
#include "code/debuginfo/line.h"
#include "code/symbols/kmod.h"

struct kp_line_table;

/* `shared_fd` is as for kp_dwarf_init(). If the file is a .ko, `layout` places its sections, and
 * must outlive the table. */
struct kp_line_table *kp_line_table_open(int fd, int shared_fd, const struct kp_kmod_layout *layout,
					 struct kp_error *err);
void kp_line_table_close(struct kp_line_table *table); /* accepts NULL */

/* Sets *id to that of a line, or to KP_NO_LINE. False if memory ran out. */
bool kp_line_table_find(struct kp_line_table *table, uint64_t address, uint32_t *id);

/* All that have been found so far, with their callers. Valid until the next search. */
kp_lines kp_line_table_found(const struct kp_line_table *table);

#endif
