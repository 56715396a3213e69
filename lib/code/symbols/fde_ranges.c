#include "code/symbols/fde_ranges.h"

#include <elf.h>

#include "code/unwind/eh_frame.h"

static bool claim(void *evidence, const struct kp_fde *record)
{
	struct kp_function function = { record->code.start, record->code.end, NULL, KP_NAME_NONE,
					KP_BOUNDS_FDE };
	/* A signal's return address is the start of its trampoline, and unwinders look one byte
	 * before any return address; so that record starts a byte early. */
	if (record->signal_frame && function.start % 2)
		function.start++;
	return function.end <= function.start ||
	       kp_candidates_add(evidence, function, KP_BINDING_LOCAL);
}

bool kp_eh_frame_collect(const struct kp_elf *elf, const struct kp_image *image,
			 struct kp_candidates *evidence)
{
	const struct kp_elf_section *named = kp_elf_section(elf, ".eh_frame");
	const struct kp_segment *index = kp_elf_segment(elf, PT_GNU_EH_FRAME);
	struct kp_frame_section section = { .elf = elf, .is_eh_frame = true };
	if (named) {
		section.address = named->address;
		section.bytes = kp_image_section(image, named);
	} else if (index && index->size && !elf->sections.count) {
		section.address = kp_eh_frame_address(elf, kp_image_at(image, index->address),
						      index->address);
		section.bytes = kp_image_at(image, section.address);
	}
	return !section.address || kp_each_fde(&section, claim, evidence);
}

bool kp_debug_frame_collect(const struct kp_elf *elf, struct kp_cursor section,
			    struct kp_candidates *evidence)
{
	return kp_each_fde(&(struct kp_frame_section){ elf, section, 0, false }, claim, evidence);
}
