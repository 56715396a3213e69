/* Go's table of functions. An input is a byte of flags, and then a program's one segment. */
#include "code/symbols/gopclntab.h"

#include <elf.h>

#include "fuzz.h"

FUZZ(in)
{
	uint8_t flags = kp_cursor_u8(&in);
	uint64_t start = flags & 1 ? UINT64_MAX - in.left : 0x1000;
	struct kp_range all = { start, start + in.left };
	struct kp_elf_section section = { .name = ".gopclntab", .address = start };
	struct kp_elf elf = { .sections = { &section, flags >> 1 & 1, 0 } };
	struct kp_image image = { .machine = EM_X86_64, .implicit_pointers = flags >> 2 & 1 };
	struct kp_candidates candidates = { 0 };
	if (!in.left)
		return;
	insist(kp_vec_push(&image.spans, (struct kp_span){ all, in.at }) &&
	       kp_vec_push(&image.code, all) && kp_vec_push(&image.data, all));
	insist(!(flags >> 3 & 1) || kp_vec_push(&image.relocations, in));
	insist(kp_gopclntab_collect(&elf, &image, &candidates));
	KP_EACH(candidate, &candidates.list)
		touch_text(candidate->function.name);

	/* The finder has its own fuzz target. */
	image.machine = EM_NONE;
	struct kp_error err;
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map = kp_funcmap_create(&candidates, &image, &err);
	insist(map);
	free(check_map(map).items);
}
