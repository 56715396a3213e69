#include "report/flame/layout.h"

#include "base/macros.h"

/* The least width is raised by this factor until the boxes are few enough. */
#define STEP 1.25
#define FIRST_LEAST_WIDTH 1e-6

struct place {
	double left, width;
	bool outranked; /* --top cuts it */
};

static double share_of(const struct kp_calltree *tree, const struct kp_call *call)
{
	double sum = 0;
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++) {
		if (tree->whole[side].units)
			sum += (double)call->total[side].units / (double)tree->whole[side].units;
	}
	return sum;
}

static int widest_first(const void *first, const void *second)
{
	const struct place *a = *(struct place *const *)first;
	const struct place *b = *(struct place *const *)second;
	return KP_COMPARE(b->width, a->width) ?: KP_COMPARE(a, b);
}

static bool apply_top(const struct kp_calltree *tree, uint64_t top, struct place *places)
{
	KP_AUTO_VEC KP_VEC(struct place *) callees = { 0 };
	for (uint32_t i = 0; top && i < tree->calls.count; i++) {
		callees.count = 0;
		KP_EACH_CALLEE(callee, tree, i) {
			if (!kp_vec_push(&callees, &places[callee]))
				return false;
		}
		kp_vec_sort(&callees, widest_first);
		for (size_t rank = top; rank < callees.count; rank++)
			callees.items[rank]->outranked = true;
	}
	return true;
}

static bool is_shown(const struct kp_flame_layout *boxes, const struct kp_calltree *tree,
		     const struct place *places, uint32_t index)
{
	const struct kp_call *call = &tree->calls.items[index];
	uint64_t hits = call->total[KP_SIDE_NEW].hits + call->total[KP_SIDE_OLD].hits;
	return !call->depth || (places[index].width >= boxes->narrowest &&
				!places[index].outranked && call->depth < KP_MAX_BOX_DEPTH &&
				hits >= tree->source.views[KP_SIDE_NEW]->options->min_hits);
}

/* Adds a call's box, and one for those of its callees that are not shown. That goes on their left,
 * and so comes next. */
static bool add_call(struct kp_flame_layout *boxes, const struct kp_calltree *tree,
		     struct place *places, uint32_t index)
{
	const struct kp_call *call = &tree->calls.items[index];
	struct kp_flame_box box = { call, .depth = call->depth, .left = places[index].left,
				    .width = places[index].width };
	memcpy(box.total, call->total, sizeof box.total);
	struct kp_flame_box rest = { .depth = call->depth + 1, .left = box.left };
	KP_EACH_CALLEE(callee, tree, index) {
		if (is_shown(boxes, tree, places, callee))
			continue;
		rest.merged++;
		rest.width += places[callee].width;
		for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
			kp_count_add(&rest.total[side], tree->calls.items[callee].total[side]);
		boxes->hidden += tree->calls.items[callee].end - callee;
	}

	double left = box.left + rest.width;
	KP_EACH_CALLEE(callee, tree, index) {
		places[callee].left = left;
		left += is_shown(boxes, tree, places, callee) ? places[callee].width : 0;
	}
	boxes->too_deep |= rest.merged && rest.depth == KP_MAX_BOX_DEPTH;
	boxes->rows = KP_MAX(boxes->rows, (size_t)(rest.merged ? rest.depth : box.depth) + 1);
	return kp_vec_push(&boxes->list, box) && (!rest.merged || kp_vec_push(&boxes->list, rest));
}

/* Stops as soon as there are too many. */
static bool lay_out(struct kp_flame_layout *boxes, const struct kp_calltree *tree,
		    struct place *places)
{
	for (uint32_t i = 0; i < tree->calls.count && boxes->list.count <= KP_MAX_BOXES;) {
		if (!is_shown(boxes, tree, places, i))
			i = tree->calls.items[i].end;
		else if (!add_call(boxes, tree, places, i++))
			return false;
	}
	return true;
}

bool kp_flame_layout_init(struct kp_flame_layout *boxes, const struct kp_calltree *tree)
{
	*boxes = (struct kp_flame_layout){ 0 };
	double whole = share_of(tree, tree->calls.items);
	if (whole <= 0)
		return true;
	KP_AUTO_FREE struct place *places = calloc(tree->calls.count, sizeof *places);
	if (!places)
		return false;
	for (size_t i = 0; i < tree->calls.count; i++)
		places[i].width = share_of(tree, &tree->calls.items[i]) / whole;
	if (!apply_top(tree, tree->source.views[KP_SIDE_NEW]->options->top, places))
		return false;

	while (lay_out(boxes, tree, places)) {
		if (boxes->list.count <= KP_MAX_BOXES)
			return true;
		double narrowest = KP_MAX(boxes->narrowest * STEP, FIRST_LEAST_WIDTH);
		kp_flame_layout_deinit(boxes);
		*boxes = (struct kp_flame_layout){ .narrowest = narrowest };
	}
	return false;
}

void kp_flame_layout_deinit(struct kp_flame_layout *boxes)
{
	kp_vec_deinit(&boxes->list);
}
