/* eh_frame.h - read the FDEs of .eh_frame and .debug_frame. Each FDE covers one range of code. */
#ifndef KP_CODE_UNWIND_EH_FRAME_H
#define KP_CODE_UNWIND_EH_FRAME_H

#include "base/containers/range.h"
#include "base/cursor.h"
#include "code/elf/elf.h"

struct kp_frame_section {
	const struct kp_elf *elf;
	struct kp_cursor bytes;
	uint64_t address; /* of the section, for pc-relative pointers */
	bool is_eh_frame;
};

/* An FDE, with the fields of its CIE. The cursors point into the section. */
struct kp_fde {
	uint64_t offset; /* in the section */
	struct kp_range code;
	struct kp_cursor initial_instructions, instructions; /* the CIE's, then the FDE's */
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	bool signal_frame;
};

/* Calls visit() on each valid FDE. Stops and returns false if visit() returns false. */
bool kp_each_fde(const struct kp_frame_section *section,
		 bool (*visit)(void *context, const struct kp_fde *fde), void *context);

/* False if there is no valid FDE at the offset. */
bool kp_fde_at(const struct kp_frame_section *section, uint64_t offset, struct kp_fde *fde);

/* Returns the address of .eh_frame, given the start of .eh_frame_hdr and its address; or 0. */
uint64_t kp_eh_frame_address(const struct kp_elf *elf, struct kp_cursor index, uint64_t address);

#endif
