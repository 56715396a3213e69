#include "report/flame/layout.h"

#include "base/macros.h"

/* The minimum width is raised by this factor until there are few enough boxes. */
#define STEP 1.25
#define FIRST_MIN_WIDTH 1e-6

struct position {
	double left, width;
	bool outranked; /* --top omits it */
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
	const struct position *a = *(struct position *const *)first;
	const struct position *b = *(struct position *const *)second;
	return KP_COMPARE(b->width, a->width) ?: KP_COMPARE(a, b);
}

static bool apply_top(const struct kp_calltree *tree, uint64_t top, struct position *positions)
{
	KP_AUTO_VEC KP_VEC(struct position *) callees = { 0 };
	for (uint32_t i = 0; top && i < tree->calls.count; i++) {
		callees.count = 0;
		KP_EACH_CALLEE(callee, tree, i) {
			if (!kp_vec_push(&callees, &positions[callee]))
				return false;
		}
		kp_vec_sort(&callees, widest_first);
		for (size_t rank = top; rank < callees.count; rank++)
			callees.items[rank]->outranked = true;
	}
	return true;
}

static bool is_shown(const struct kp_flame_layout *layout, const struct kp_calltree *tree,
		     const struct position *positions, uint32_t index)
{
	const struct kp_call *call = &tree->calls.items[index];
	uint64_t hits = call->total[KP_SIDE_NEW].hits + call->total[KP_SIDE_OLD].hits;
	return !call->depth || (positions[index].width >= layout->min_width &&
				!positions[index].outranked && call->depth < KP_MAX_BOX_DEPTH &&
				hits >= tree->source.views[KP_SIDE_NEW]->options->min_hits);
}

/* Adds a call's box, and then one box for all its hidden callees, left of the other callees. */
static bool add_call(struct kp_flame_layout *layout, const struct kp_calltree *tree,
		     struct position *positions, uint32_t index)
{
	const struct kp_call *call = &tree->calls.items[index];
	struct kp_flame_box box = { call, .depth = call->depth, .left = positions[index].left,
				    .width = positions[index].width };
	memcpy(box.total, call->total, sizeof box.total);
	struct kp_flame_box rest = { .depth = call->depth + 1, .left = box.left };
	KP_EACH_CALLEE(callee, tree, index) {
		if (is_shown(layout, tree, positions, callee))
			continue;
		rest.merged++;
		rest.width += positions[callee].width;
		for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
			kp_count_add(&rest.total[side], tree->calls.items[callee].total[side]);
		layout->hidden += tree->calls.items[callee].end - callee;
	}

	double left = box.left + rest.width;
	KP_EACH_CALLEE(callee, tree, index) {
		positions[callee].left = left;
		left += is_shown(layout, tree, positions, callee) ? positions[callee].width : 0;
	}
	layout->too_deep |= rest.merged && rest.depth == KP_MAX_BOX_DEPTH;
	layout->rows = KP_MAX(layout->rows, (size_t)(rest.merged ? rest.depth : box.depth) + 1);
	return kp_vec_push(&layout->list, box) &&
	       (!rest.merged || kp_vec_push(&layout->list, rest));
}

/* Stops as soon as there are too many boxes. */
static bool lay_out(struct kp_flame_layout *layout, const struct kp_calltree *tree,
		    struct position *positions)
{
	for (uint32_t i = 0; i < tree->calls.count && layout->list.count <= KP_MAX_BOXES;) {
		if (!is_shown(layout, tree, positions, i))
			i = tree->calls.items[i].end;
		else if (!add_call(layout, tree, positions, i++))
			return false;
	}
	return true;
}

bool kp_flame_layout_init(struct kp_flame_layout *layout, const struct kp_calltree *tree)
{
	*layout = (struct kp_flame_layout){ 0 };
	double whole = share_of(tree, tree->calls.items);
	if (whole <= 0)
		return true;
	KP_AUTO_FREE struct position *positions = calloc(tree->calls.count, sizeof *positions);
	if (!positions)
		return false;
	for (size_t i = 0; i < tree->calls.count; i++)
		positions[i].width = share_of(tree, &tree->calls.items[i]) / whole;
	if (!apply_top(tree, tree->source.views[KP_SIDE_NEW]->options->top, positions))
		return false;

	while (lay_out(layout, tree, positions)) {
		if (layout->list.count <= KP_MAX_BOXES)
			return true;
		double min_width = KP_MAX(layout->min_width * STEP, FIRST_MIN_WIDTH);
		kp_flame_layout_deinit(layout);
		*layout = (struct kp_flame_layout){ .min_width = min_width };
	}
	return false;
}

void kp_flame_layout_deinit(struct kp_flame_layout *layout)
{
	kp_vec_deinit(&layout->list);
}
