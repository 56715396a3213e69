/* Go's table of functions and lines. An input is a byte of flags, and then a program's one segment.
 */
#include "code/symbols/gopclntab.h"

#include <elf.h>

#include "code/debuginfo/go_lines.h"
#include "fuzz.h"

enum {
	MAX_TRIED_FUNCTIONS = 8
};

static void try_lines(const struct kp_elf *elf, const struct kp_image *image)
{
	struct kp_go_lines go;
	struct kp_go_func func;
	KP_AUTO_VEC kp_lines chain = { 0 };
	if (!kp_go_lines_init(&go, elf, image))
		return;
	for (uint64_t i = 0; i < MAX_TRIED_FUNCTIONS && kp_go_func_read(&go.table, i, &func); i++) {
		insist(kp_go_lines_find(&go, func.function.end - 1, &chain));
		KP_EACH(line, &chain) {
			insist(!line->inlined == (line == kp_vec_last(&chain)));
			touch_text(line->file);
			touch_text(line->inlined);
		}
	}
}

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
	try_lines(&elf, &image);

	/* The finder has its own fuzz target. */
	image.machine = EM_NONE;
	struct kp_error err;
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map = kp_funcmap_create(&candidates, &image, &err);
	insist(map);
	free(check_map(map).items);
}
