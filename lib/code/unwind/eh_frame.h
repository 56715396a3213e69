/* eh_frame.h - the records of .eh_frame and .debug_frame, each of which covers one run of code. */
#ifndef KP_CODE_UNWIND_EH_FRAME_H
#define KP_CODE_UNWIND_EH_FRAME_H

#include "base/containers/range.h"
#include "base/cursor.h"
#include "code/elf/elf.h"

struct kp_frame_section {
	const struct kp_elf *elf;
	struct kp_cursor bytes;
	uint64_t address; /* of the bytes, for pointers that are relative to their place */
	bool is_eh_frame;
};

struct kp_fde {
	uint64_t offset; /* in the section */
	struct kp_range code;
	struct kp_cursor common_program, program; /* to be run in that order */
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_register;
	bool signal_frame;
};

/* Calls visit on each record until it returns false, and returns what it last returned. Damaged
 * records are passed over. */
bool kp_each_fde(const struct kp_frame_section *section,
		 bool (*visit)(void *context, const struct kp_fde *record), void *context);

/* False if no sound record is at that offset. */
bool kp_fde_at(const struct kp_frame_section *section, uint64_t offset, struct kp_fde *record);

/* The address of .eh_frame, from the first bytes of the PT_GNU_EH_FRAME segment; or 0. */
uint64_t kp_eh_frame_address(const struct kp_elf *elf, struct kp_cursor index, uint64_t address);

#endif
