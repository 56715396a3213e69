/* fde_table.h - the unwind information of one file: its FDEs, indexed by address, and heuristics
 * for the code that has no FDE.
 *
 * The table is used during sampling, with kprof's privileges, so it reads the file with pread(). A
 * query gives a file offset, and the addresses in the result are link-time addresses.
 */
#ifndef KP_CODE_UNWIND_FDE_TABLE_H
#define KP_CODE_UNWIND_FDE_TABLE_H

#include "code/elf/elf.h"
#include "code/unwind/frame_state.h"

struct kp_fde_table;

/* The instruction before an address. A call suggests that the address is a return address. */
enum kp_call_kind {
	KP_CALL_NONE,
	KP_CALL_HAS_FDE,  /* a call of code that has an FDE */
	KP_CALL_NO_FDE,   /* a call of `target`, which has no FDE */
	KP_CALL_INDIRECT, /* a call through a pointer or a PLT stub */
};

/* What is known of the frame at one address. */
struct kp_frame_info {
	bool has_rules;
	uint8_t call; /* enum kp_call_kind */
	uint64_t address, target;

	/* Set only without rules. A function that starts at or below `prologue` may have set the
	 * frame pointer by now; a function that starts above has not. 0 if no function can have. */
	uint64_t prologue;
	uint64_t no_fde_start; /* the start of the surrounding code that has no FDE */
};

/* Retains `elf`. NULL for an unreadable file or an unsupported machine, or if memory ran out. */
struct kp_fde_table *kp_fde_table_create(struct kp_elf *elf);
void kp_fde_table_destroy(struct kp_fde_table *table); /* accepts NULL */

const struct kp_abi *kp_fde_table_abi(const struct kp_fde_table *table);

/* The bytes of memory that the table uses, including the ELF headers. */
size_t kp_fde_table_size(const struct kp_fde_table *table);

/* The buffer that the offsets of DWARF expressions refer to. */
struct kp_cursor kp_fde_table_bytes(const struct kp_fde_table *table);

/* If `returning`, the offset is a return address, which may be just past its function's end. */
void kp_fde_table_find(const struct kp_fde_table *table, uint64_t offset, bool returning,
		       struct kp_frame_info *info, struct kp_cfi_rules *rules);

#endif
