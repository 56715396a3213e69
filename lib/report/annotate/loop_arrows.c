#include "report/annotate/loop_arrows.h"

#include "base/macros.h"

static int by_length(const void *first, const void *second)
{
	const struct kp_loop *a = &((const struct kp_loop_arrow *)first)->loop;
	const struct kp_loop *b = &((const struct kp_loop_arrow *)second)->loop;
	return KP_COMPARE(a->last - a->first, b->last - b->first) ?: KP_COMPARE(a->first, b->first);
}

bool kp_loop_arrows_init(struct kp_loop_arrows *arrows, const struct kp_listing *listing)
{
	*arrows = (struct kp_loop_arrows){ 0 };
	const struct kp_listed_insn *instructions = listing->instructions.items;
	KP_EACH(loop, &listing->loops) {
		if (!instructions[loop->first].cold && !instructions[loop->last].cold &&
		    !kp_vec_push(&arrows->list, (struct kp_loop_arrow){ *loop, 0 }))
			return false;
	}
	kp_vec_sort(&arrows->list, by_length);

	struct kp_loop_arrow *kept = arrows->list.items;
	size_t kept_count = 0;
	KP_EACH(arrow, &arrows->list) {
		for (const struct kp_loop_arrow *inner = kept; inner < kept + kept_count; inner++) {
			if (inner->loop.first <= arrow->loop.last &&
			    arrow->loop.first <= inner->loop.last)
				arrow->number = KP_MAX(arrow->number, inner->number + 1);
		}
		if (arrow->number < KP_MAX_LOOP_ARROWS) {
			arrows->count = KP_MAX(arrows->count, arrow->number + 1);
			kept[kept_count++] = *arrow;
		}
	}
	arrows->list.count = kept_count;
	return true;
}

void kp_loop_arrows_deinit(struct kp_loop_arrows *arrows)
{
	kp_vec_deinit(&arrows->list);
}

struct kp_gutter kp_gutter_above(const struct kp_loop_arrows *arrows, uint32_t index)
{
	struct kp_gutter gutter = { "" };
	memset(gutter.text, ' ', arrows->count ? arrows->count + strlen("->") : 0);
	KP_EACH(arrow, &arrows->list) {
		if (arrow->loop.first < index && index <= arrow->loop.last)
			gutter.text[arrows->count - 1 - arrow->number] = '|';
	}
	return gutter;
}

struct kp_gutter kp_gutter_beside(const struct kp_loop_arrows *arrows, uint32_t index)
{
	struct kp_gutter gutter = kp_gutter_above(arrows, index);
	KP_EACH(arrow, &arrows->list) {
		bool starts = arrow->loop.first == index;
		if (!starts && arrow->loop.last != index)
			continue;
		char *at = &gutter.text[arrows->count - 1 - arrow->number];
		for (*at++ = starts ? ',' : '`'; *at; at++) {
			if (*at == ' ')
				*at = '-';
		}
		if (starts)
			at[-1] = '>';
	}
	return gutter;
}
