#include "report/query/driver_paths.h"

#include "base/macros.h"
#include "report/query/syscalls.h"

enum {
	MAX_CALLERS = 2, /* above the driver's outermost function */
	/* A path is split if the callees that each have MIN_CALLEE_PERCENT of the driver's time
	 * have MIN_SPLIT_PERCENT of the path's time together. */
	MIN_CALLEE_PERCENT = 10,
	MIN_SPLIT_PERCENT = 70,
};

/* A root is an entry into the kernel. Every other node is a frame. */
struct node {
	struct node_key {
		uint64_t parent;   /* an index plus one; 0 for a root */
		uint64_t identity; /* of the function, or of the entry */
	} key;
	struct kp_bin frame;
	const char *syscall;
	uint64_t weight, heavy_callees;
	bool skips_frames, in_driver;
	bool is_end; /* a path ends here, or at an ancestor */
};

struct tree {
	const struct kp_view *view;
	struct kp_dense_map nodes; /* each comes after its parent */
	kp_bin_list frames;        /* of the bin that is being added, innermost first */
	uint64_t weight;
};

static void tree_deinit(struct tree *tree)
{
	kp_dense_map_deinit(&tree->nodes);
	kp_vec_deinit(&tree->frames);
}

static struct node *parent_of(const struct tree *tree, const struct node *node)
{
	return node->key.parent ? kp_dense_map_at(&tree->nodes, node->key.parent - 1) : NULL;
}

/* The functions that return bool give false if memory ran out. */

/* Lists the frames from the driver's innermost function to just above its outermost function. */
static bool list_frames(struct tree *tree, struct kp_bin frame, bool *skips_frames)
{
	const struct kp_profile *profile = tree->view->profile;
	size_t callers = 0;
	tree->frames.count = 0;
	*skips_frames = false;
	do {
		bool is_above = frame.key.above_driver;
		if (is_above && (kp_bin_is_entry_code(profile, &frame) ||
				 !kp_bin_is_kernel_code(profile, &frame)))
			break;
		*skips_frames = is_above && callers++ == MAX_CALLERS;
		if (!*skips_frames && !frame.key.driver_frames.innermost &&
		    !kp_vec_push(&tree->frames, frame))
			return false;
	} while (!*skips_frames && kp_bin_to_caller(profile, &frame));
	return true;
}

static struct node *descend(struct tree *tree, const struct node *parent, uint64_t identity,
			    const struct kp_bin *frame)
{
	struct node_key key = { parent ? (uint64_t)(parent - (struct node *)tree->nodes.entries) + 1
				       : 0,
				identity };
	struct node *node = kp_dense_map_insert(&tree->nodes, &key);
	if (node) {
		node->frame = *frame;
		node->weight += frame->value.weight;
	}
	return node;
}

static bool add_bin(struct tree *tree, const struct kp_bin *bin)
{
	bool skips_frames;
	if (!list_frames(tree, *bin, &skips_frames))
		return false;
	const char *syscall = bin->key.context == KP_CONTEXT_KERNEL
				      ? kp_bin_syscall(tree->view->profile, bin)
				      : NULL;
	struct node *node =
		descend(tree, NULL, syscall ? (uintptr_t)syscall : bin->key.context, bin);
	if (node)
		node->syscall = syscall;
	for (size_t i = tree->frames.count; node && i--;) {
		const struct kp_bin *frame = &tree->frames.items[i];
		node = descend(tree, node, kp_view_function_identity(tree->view, frame), frame);
		if (node) {
			node->skips_frames |= skips_frames;
			node->in_driver |= !frame->key.above_driver;
		}
	}
	tree->weight += bin->value.weight;
	return node;
}

static bool is_heavy(const struct tree *tree, const struct node *node)
{
	return node->weight >= tree->weight / 100 * MIN_CALLEE_PERCENT;
}

static bool add_path(const struct tree *tree, const struct node *end, kp_driver_paths *paths)
{
	if (!kp_vec_push(paths, (struct kp_driver_path){ .weight = end->weight }))
		return false;
	struct kp_driver_path *path = kp_vec_last(paths);
	size_t length = 0;
	for (const struct node *node = end; node->key.parent; node = parent_of(tree, node))
		length++;
	if (!kp_vec_reserve(&path->steps, length))
		return false;
	for (path->steps.count = length; length; end = parent_of(tree, end)) {
		path->steps.items[--length] = end->frame;
		path->skips_frames = end->skips_frames;
	}
	path->syscall = end->syscall;
	path->context = end->frame.key.context;
	return true;
}

static int by_weight(const void *first, const void *second)
{
	const struct node *a = *(const struct node *const *)first;
	const struct node *b = *(const struct node *const *)second;
	return KP_COMPARE(b->weight, a->weight) ?: KP_COMPARE(a, b);
}

static bool choose_paths(const struct tree *tree, size_t max_count, kp_driver_paths *paths)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct node *node = kp_dense_map_at(&tree->nodes, i);
		if (node->key.parent && is_heavy(tree, node))
			parent_of(tree, node)->heavy_callees += node->weight;
	}
	KP_AUTO_VEC KP_VEC(const struct node *) ends = { 0 };
	for (size_t i = 0; i < tree->nodes.count; i++) {
		struct node *node = kp_dense_map_at(&tree->nodes, i);
		node->is_end = node->key.parent && parent_of(tree, node)->is_end;
		if (node->is_end || !node->in_driver ||
		    100 * (double)node->heavy_callees >= MIN_SPLIT_PERCENT * (double)node->weight)
			continue;
		node->is_end = true;
		if (!kp_vec_push(&ends, node))
			return false;
	}
	kp_vec_sort(&ends, by_weight);
	for (size_t i = 0; i < ends.count && i < max_count; i++) {
		if ((!i || 2 * ends.items[i]->weight >= tree->weight / 100 * MIN_CALLEE_PERCENT) &&
		    !add_path(tree, ends.items[i], paths))
			return false;
	}
	return true;
}

bool kp_driver_paths_init(kp_driver_paths *paths, const struct kp_view *view,
			  const struct kp_bin *like, size_t max_count)
{
	KP_AUTO(tree_deinit)
	struct tree tree = { view, .nodes = kp_dense_map_make(sizeof(struct node_key),
							      sizeof(struct node)) };
	*paths = (kp_driver_paths){ 0 };
	if (!view->profile->has_driver_frames)
		return true;
	KP_EACH(bin, &view->profile->bins) {
		if (bin->key.event != like->key.event || bin->key.driver != like->key.driver ||
		    !kp_bin_driver(view->profile, bin))
			continue;
		/* A bin may have lost its callers at the cap. */
		struct kp_bin caller = *bin;
		if (!kp_bin_to_caller(view->profile, &caller) ||
		    !kp_bin_module(view->profile, &caller))
			tree.weight += bin->value.weight;
		else if (!add_bin(&tree, bin))
			return false;
	}
	return choose_paths(&tree, max_count, paths);
}

void kp_driver_paths_deinit(kp_driver_paths *paths)
{
	KP_EACH(path, paths)
		kp_vec_deinit(&path->steps);
	kp_vec_deinit(paths);
}
