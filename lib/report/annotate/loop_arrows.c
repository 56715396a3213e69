#include "report/annotate/loop_arrows.h"

#include "base/macros.h"

static int by_length(const void *first, const void *second)
{
	const struct kp_loop *a = &((const struct kp_loop_arrow *)first)->loop;
	const struct kp_loop *b = &((const struct kp_loop_arrow *)second)->loop;
	return KP_COMPARE(a->last - a->first, b->last - b->first) ?: KP_COMPARE(a->first, b->first);
}

bool kp_loop_arrows_init(struct kp_loop_arrows *lanes, const struct kp_listing *listing)
{
	*lanes = (struct kp_loop_arrows){ 0 };
	const struct kp_listed_insn *instructions = listing->instructions.items;
	KP_EACH(loop, &listing->loops) {
		if (!instructions[loop->first].cold && !instructions[loop->last].cold &&
		    !kp_vec_push(&lanes->drawn, (struct kp_loop_arrow){ *loop, 0 }))
			return false;
	}
	kp_vec_sort(&lanes->drawn, by_length);

	struct kp_loop_arrow *kept = lanes->drawn.items;
	size_t kept_count = 0;
	KP_EACH(lane, &lanes->drawn) {
		for (const struct kp_loop_arrow *inner = kept; inner < kept + kept_count; inner++) {
			if (inner->loop.first <= lane->loop.last &&
			    lane->loop.first <= inner->loop.last)
				lane->number = KP_MAX(lane->number, inner->number + 1);
		}
		if (lane->number < KP_MAX_LOOP_ARROWS) {
			lanes->count = KP_MAX(lanes->count, lane->number + 1);
			kept[kept_count++] = *lane;
		}
	}
	lanes->drawn.count = kept_count;
	return true;
}

void kp_loop_arrows_deinit(struct kp_loop_arrows *lanes)
{
	kp_vec_deinit(&lanes->drawn);
}

struct kp_gutter kp_gutter_above(const struct kp_loop_arrows *lanes, uint32_t index)
{
	struct kp_gutter gutter = { "" };
	memset(gutter.text, ' ', lanes->count ? lanes->count + strlen("->") : 0);
	KP_EACH(lane, &lanes->drawn) {
		if (lane->loop.first < index && index <= lane->loop.last)
			gutter.text[lanes->count - 1 - lane->number] = '|';
	}
	return gutter;
}

struct kp_gutter kp_gutter_beside(const struct kp_loop_arrows *lanes, uint32_t index)
{
	struct kp_gutter gutter = kp_gutter_above(lanes, index);
	KP_EACH(lane, &lanes->drawn) {
		bool starts = lane->loop.first == index;
		if (!starts && lane->loop.last != index)
			continue;
		char *at = &gutter.text[lanes->count - 1 - lane->number];
		for (*at++ = starts ? ',' : '`'; *at; at++) {
			if (*at == ' ')
				*at = '-';
		}
		if (starts)
			at[-1] = '>';
	}
	return gutter;
}
