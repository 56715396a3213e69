/* fde_table.h - all that one file says about unwinding its code.
 *
 * It is used while sampling, with kprof's privileges, so the file is read with pread(). Addresses
 * that are asked about are offsets in the file; those in the answer are link-time addresses.
 */
#ifndef KP_CODE_UNWIND_FDE_TABLE_H
#define KP_CODE_UNWIND_FDE_TABLE_H

#include "code/unwind/frame_state.h"

struct kp_fde_table;

/* The instruction before an address, as evidence that the address is a return address. */
enum kp_call_kind {
	KP_CALL_NONE,
	KP_CALL_HAS_FDE,  /* a call of code that has a record */
	KP_CALL_NO_FDE,   /* a call of code that has none, at `target` */
	KP_CALL_INDIRECT, /* a call through a pointer or a PLT stub */
};

/* What is known of the frame at one address. */
struct kp_frame_info {
	bool has_rules;
	uint8_t call; /* enum kp_call_kind */
	uint64_t address, target;

	/* Without rules: a function that starts at or below this address may have set the frame
	 * pointer by now, and one that starts above it has not. It is 0 if none can have. */
	uint64_t prologue;
	uint64_t bare_start; /* and the start of the code around it that has no record */
};

/* NULL if the file cannot be read, is for a machine that is not supported, or memory ran out. */
struct kp_fde_table *kp_fde_table_create(int fd);
void kp_fde_table_destroy(struct kp_fde_table *table); /* accepts NULL */

const struct kp_abi *kp_fde_table_abi(const struct kp_fde_table *table);

/* The memory that it takes. */
size_t kp_fde_table_size(const struct kp_fde_table *table);

/* The bytes in which the offsets of expressions count. */
struct kp_cursor kp_fde_table_bytes(const struct kp_fde_table *table);

/* `fd` is the same file again. `returning` says that the offset is that of a return address, which
 * may be one past the end of its function. */
void kp_fde_table_find(const struct kp_fde_table *table, int fd, uint64_t offset, bool returning,
		       struct kp_frame_info *facts, struct kp_cfi_rules *rules);

#endif
