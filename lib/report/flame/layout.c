/* layout.c - the minimum width of a box rises in steps until there are few enough boxes. One walk
 * counts the boxes at every step, and a second walk visits only the calls that are shown. */
#include "report/flame/layout.h"

#include "base/macros.h"

#define STEP_FACTOR 1.25
#define FIRST_MIN_WIDTH 1e-6

enum {
	STEP_COUNT = 64 /* at the last step, the minimum is wider than the root */
};

/* A call on the way from the root to the current call. */
struct caller {
	unsigned int steps; /* it is shown at the steps below this number */
	/* --top keeps the callees that are wider than `top_width`, and `ties` more that are equal.
	 */
	double top_width;
	uint64_t ties;
	double left; /* of its next callee that is shown */
};

struct planner {
	struct kp_flame_layout *layout;
	const struct kp_calltree *tree;
	const struct kp_view_options *options;
	double whole;
	double min_widths[STEP_COUNT];
	struct caller callers[KP_MAX_BOX_DEPTH]; /* by depth */
	KP_VEC(double) widths;
};

static void planner_deinit(struct planner *planner)
{
	kp_vec_deinit(&planner->widths);
}

static double share_of(const struct kp_calltree *tree, const struct kp_call *call)
{
	double sum = 0;
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++) {
		if (tree->whole[side].units)
			sum += (double)call->total[side].units / (double)tree->whole[side].units;
	}
	return sum;
}

static double width_of(const struct planner *planner, const struct kp_call *call)
{
	return share_of(planner->tree, call) / planner->whole;
}

/* The number of steps at which a callee is shown. Offer each callee once, in the walk's order. */
static unsigned int steps_of(const struct planner *planner, struct caller *caller,
			     const struct kp_call *callee)
{
	double width = width_of(planner, callee);
	if (width < caller->top_width || (width == caller->top_width && !caller->ties))
		return 0;
	caller->ties -= width == caller->top_width;
	uint64_t hits = callee->total[KP_SIDE_NEW].hits + callee->total[KP_SIDE_OLD].hits;
	if (callee->depth >= KP_MAX_BOX_DEPTH || hits < planner->options->min_hits)
		return 0;
	unsigned int steps = caller->steps;
	while (steps && width < planner->min_widths[steps - 1])
		steps--;
	return steps;
}

static int widest_first(const void *first, const void *second)
{
	return KP_COMPARE(*(const double *)second, *(const double *)first);
}

/* Makes the call that was just visited the caller at its depth. NULL if memory ran out. */
static struct caller *enter(struct planner *planner, const struct kp_call *call, unsigned int steps)
{
	struct caller *caller = &planner->callers[call->depth];
	*caller = (struct caller){ steps, .top_width = -1 };
	uint64_t top = planner->options->top;
	struct kp_call callee;
	planner->widths.count = 0;
	for (size_t at = 0; top && kp_call_walk_peek_callee(planner->layout->walk, &at, &callee);) {
		if (!kp_vec_push(&planner->widths, width_of(planner, &callee)))
			return NULL;
	}
	if (planner->widths.count <= top)
		return caller;
	kp_vec_sort(&planner->widths, widest_first);
	caller->top_width = planner->widths.items[top - 1];
	for (size_t i = 0; i < top; i++)
		caller->ties += planner->widths.items[i] == caller->top_width;
	return caller;
}

static unsigned int steps_of_visited(struct planner *planner, const struct kp_call *call)
{
	return call->depth ? steps_of(planner, &planner->callers[call->depth - 1], call)
			   : STEP_COUNT;
}

/* Walks from the root, which has just been visited. Counts the calls, and finds the first step with
 * few enough boxes. */
static bool choose_step(struct planner *planner, unsigned int *step)
{
	struct kp_flame_layout *layout = planner->layout;
	ptrdiff_t added[STEP_COUNT + 1] = {
		0
	};                                  /* the boxes at a step, less those at the one before */
	uint32_t hidden_depth = UINT32_MAX; /* of a caller that no step shows */
	struct kp_call call = layout->root;
	do {
		layout->calls++;
		if (call.depth > hidden_depth)
			continue;
		unsigned int steps = steps_of_visited(planner, &call);
		hidden_depth = steps ? UINT32_MAX : call.depth;
		if (!steps)
			continue;
		const struct caller *caller = enter(planner, &call, steps);
		if (!caller)
			return false;
		/* From the first step that hides a callee, there is a second box for the merged. */
		unsigned int first_merged = steps;
		struct caller trial = *caller;
		struct kp_call callee;
		for (size_t at = 0; kp_call_walk_peek_callee(layout->walk, &at, &callee);)
			first_merged = KP_MIN(first_merged, steps_of(planner, &trial, &callee));
		added[0]++;
		added[first_merged]++;
		added[steps] -= 2;
	} while (kp_call_walk_next(layout->walk, &call));

	*step = 0;
	for (ptrdiff_t boxes = added[0]; boxes > KP_MAX_BOXES;)
		boxes += added[++*step];
	return !kp_call_walk_failed(layout->walk);
}

/* Adds a call's box, and then one box for all its hidden callees, left of the other callees. */
static bool add_call(struct planner *planner, const struct kp_call *call, struct caller *as_caller,
		     unsigned int step)
{
	struct kp_flame_layout *layout = planner->layout;
	struct kp_flame_box box = { *call, .width = width_of(planner, call) };
	if (call->depth) {
		box.left = planner->callers[call->depth - 1].left;
		planner->callers[call->depth - 1].left += box.width;
	}
	struct kp_flame_box rest = { .call.depth = call->depth + 1, .left = box.left };
	struct caller trial = *as_caller;
	struct kp_call callee;
	for (size_t at = 0; kp_call_walk_peek_callee(layout->walk, &at, &callee);) {
		if (steps_of(planner, &trial, &callee) > step)
			continue;
		rest.merged++;
		rest.width += width_of(planner, &callee);
		for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
			kp_count_add(&rest.call.total[side], callee.total[side]);
	}
	as_caller->left = box.left + rest.width;
	layout->hidden--;
	layout->too_deep |= rest.merged && rest.call.depth == KP_MAX_BOX_DEPTH;
	layout->rows = KP_MAX(layout->rows, (size_t)call->depth + (rest.merged ? 2 : 1));
	return kp_vec_push(&layout->list, box) &&
	       (!rest.merged || kp_vec_push(&layout->list, rest));
}

static bool lay_out(struct planner *planner, unsigned int step)
{
	struct kp_flame_layout *layout = planner->layout;
	layout->min_width = planner->min_widths[step];
	layout->hidden = layout->calls;
	for (struct kp_call call; kp_call_walk_next(layout->walk, &call);) {
		unsigned int steps = steps_of_visited(planner, &call);
		if (steps <= step) {
			kp_call_walk_skip_callees(layout->walk);
			continue;
		}
		struct caller *caller = enter(planner, &call, steps);
		if (!caller || !add_call(planner, &call, caller, step))
			return false;
	}
	return !kp_call_walk_failed(layout->walk);
}

bool kp_flame_layout_init(struct kp_flame_layout *layout, const struct kp_calltree *tree)
{
	*layout = (struct kp_flame_layout){ .walk = kp_call_walk_create(tree) };
	if (!layout->walk || !kp_call_walk_next(layout->walk, &layout->root))
		return false;
	KP_AUTO(planner_deinit)
	struct planner planner = { layout, tree, tree->source.views[KP_SIDE_NEW]->options,
				   .whole = share_of(tree, &layout->root) };
	if (planner.whole <= 0)
		return true;
	for (size_t i = 1; i < STEP_COUNT; i++)
		planner.min_widths[i] =
			KP_MAX(planner.min_widths[i - 1] * STEP_FACTOR, FIRST_MIN_WIDTH);
	unsigned int step;
	return choose_step(&planner, &step) && lay_out(&planner, step);
}

void kp_flame_layout_deinit(struct kp_flame_layout *layout)
{
	kp_vec_deinit(&layout->list);
	kp_call_walk_destroy(KP_TAKE(layout->walk));
}
