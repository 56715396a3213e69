/* The function finder and the clues. An input is flags, candidates, and then code and data. */
#include <elf.h>

#include "code/funcmap/clues.h"
#include "code/funcmap/irq_enable_sites.h"
#include "fuzz.h"

enum {
	CANDIDATES = 3,
	MAX_WITH_CLUES = 4,
};

static struct kp_image image_of(uint8_t flags, uint8_t data_share, struct kp_cursor bytes)
{
	static const uint64_t starts[] = { 0x1000, 0, 0xffffffff81000000, UINT64_MAX - 0xffff };
	uint64_t start = starts[flags >> 6];
	uint64_t end = start + KP_MIN(bytes.left, UINT64_MAX - start);
	uint64_t middle = end - (end - start) * data_share / 256;
	struct kp_image image = { .machine = flags & 1 ? EM_AARCH64 : EM_X86_64,
				  .non_pie = flags >> 1 & 1,
				  .implicit_pointers = flags >> 2 & 1,
				  .is_kernel = flags >> 3 & 1,
				  .interposable = flags >> 4 & 1,
				  .has_most_symbols = flags >> 5 & 1 };
	insist(kp_vec_push(&image.spans, (struct kp_span){ { start, end }, bytes.at }) &&
	       kp_vec_push(&image.code, (struct kp_range){ start, middle }) &&
	       kp_vec_push(&image.data, (struct kp_range){ middle, end }) &&
	       kp_vec_push(&image.got, (struct kp_got_entry){ middle, "abort", 0, 0 }));
	kp_ranges_normalise(&image.code);
	kp_ranges_normalise(&image.data);
	return image;
}

/* NULL if the input is too short. */
static struct kp_funcmap *map_of(struct kp_cursor in)
{
	static const char *const names[CANDIDATES] = { "main", "exit", NULL };
	uint8_t flags = kp_cursor_u8(&in);
	uint8_t data_share = kp_cursor_u8(&in);
	uint8_t extents[CANDIDATES][2];
	if (!kp_cursor_read(&in, extents, sizeof extents))
		return NULL;

	struct kp_image image = image_of(flags, data_share, in);
	struct kp_candidates candidates = { 0 };
	for (size_t i = 0; i < CANDIDATES; i++) {
		uint64_t start = image.spans.items[0].range.start + extents[i][0];
		struct kp_function function = { start, start + extents[i][1], names[i],
						names[i] ? KP_NAME_SYMTAB : KP_NAME_NONE,
						.bounded_by = KP_BOUNDS_FDE };
		insist(!extents[i][0] ||
		       kp_candidates_add(&candidates, function, KP_BINDING_LOCAL));
	}
	struct kp_error err;
	struct kp_funcmap *map = kp_funcmap_create(&candidates, &image, &err);
	insist(map);
	return map;
}

static void check_clue(void *functions, const struct kp_clue *clue)
{
	insist(clue->function < ((const kp_functions *)functions)->count && clue->text);
	touch_text(clue->text);
}

FUZZ(in)
{
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = map_of(in);
	if (!map)
		return;
	KP_AUTO_VEC kp_functions functions = check_map(map);

	/* The result does not depend on which other addresses were looked up, or in which order. */
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *again = map_of(in);
	for (size_t i = functions.count; i--;) {
		struct kp_function found;
		insist(kp_funcmap_find(again, functions.items[i].start, &found));
		insist(found.start == functions.items[i].start &&
		       found.end == functions.items[i].end);
	}

	functions.count = KP_MIN(functions.count, (size_t)MAX_WITH_CLUES);
	insist(kp_find_clues(map, &functions, check_clue, &functions));
	KP_AUTO(kp_disassembler_destroy_p)
	struct kp_disassembler *disassembler = kp_disassembler_create(kp_funcmap_image(map));
	if (functions.count)
		kp_find_irq_enable_sites(disassembler, functions.items, 0, check_clue, &functions);
}
