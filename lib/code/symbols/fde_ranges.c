#include "code/symbols/fde_ranges.h"

#include "code/unwind/eh_frame.h"

static bool add_fde(void *candidates, const struct kp_fde *fde)
{
	struct kp_function function = { fde->code.start, fde->code.end, NULL, KP_NAME_NONE,
					.bounded_by = KP_BOUNDS_FDE };
	/* A signal handler returns to the first byte of a trampoline, and unwinders look up the
	 * byte before a return address. So the FDE of the trampoline starts one byte early. */
	if (fde->signal_frame && function.start % 2)
		function.start++;
	return function.end <= function.start ||
	       kp_candidates_add(candidates, function, KP_BINDING_LOCAL);
}

bool kp_eh_frame_collect(const struct kp_elf *elf, const struct kp_image *image,
			 struct kp_candidates *candidates)
{
	const struct kp_elf_section *named = kp_elf_section(elf, ".eh_frame");
	const struct kp_segment *header = kp_elf_segment(elf, PT_GNU_EH_FRAME);
	struct kp_frame_section section = { .elf = elf, .is_eh_frame = true };
	if (named) {
		section.address = named->address;
		section.bytes = kp_image_section(image, named);
	} else if (header && header->size && !elf->sections.count) {
		section.address = kp_eh_frame_address(elf, kp_image_at(image, header->address),
						      header->address);
		section.bytes = kp_image_at(image, section.address);
	}
	return !section.address || kp_each_fde(&section, add_fde, candidates);
}

bool kp_debug_frame_collect(const struct kp_elf *elf, struct kp_cursor section,
			    struct kp_candidates *candidates)
{
	return kp_each_fde(&(struct kp_frame_section){ elf, section, 0, false }, add_fde,
			   candidates);
}
