/* fde_table.h - the FDEs of one file, indexed by link-time address.
 *
 * The table is used during sampling, with kprof's privileges, so it reads the file with pread().
 */
#ifndef KP_CODE_UNWIND_FDE_TABLE_H
#define KP_CODE_UNWIND_FDE_TABLE_H

#include "code/unwind/abi.h"

enum {
	KP_MAX_FRAME_SECTION_SIZE = 128 << 20 /* the rest of a section is ignored */
};

struct kp_fde_table;

/* Reads .eh_frame, and retains `elf`. NULL for an unreadable file or an unsupported machine, or if
 * memory ran out. */
struct kp_fde_table *kp_fde_table_create(struct kp_elf *elf);
void kp_fde_table_destroy(struct kp_fde_table *table); /* accepts NULL */

/* Copies the contents of .debug_frame into the table. Call it once. False if memory ran out. */
bool kp_fde_table_add_debug_frame(struct kp_fde_table *table, struct kp_cursor contents);

const struct kp_elf *kp_fde_table_elf(const struct kp_fde_table *table);
const struct kp_abi *kp_fde_table_abi(const struct kp_fde_table *table);

/* The bytes of memory that the table uses, including the ELF headers. */
size_t kp_fde_table_size(const struct kp_fde_table *table);

/* The buffer that the offsets of DWARF expressions refer to. */
struct kp_cursor kp_fde_table_bytes(const struct kp_fde_table *table);

/* The code of the last FDE that starts at or below an address. Empty if there is none. */
struct kp_range kp_fde_table_floor(const struct kp_fde_table *table, uint64_t address);

/* False if no valid FDE covers the address. */
bool kp_fde_table_rules(const struct kp_fde_table *table, uint64_t address,
			struct kp_cfi_rules *rules);

#endif
