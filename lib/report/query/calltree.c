#include "report/query/calltree.h"

#include "base/macros.h"

enum {
	ROOT = 0
};

/* A call while the tree is being built. Its strings are interned, so they compare as pointers. */
struct node {
	struct node_key {
		const char *name, *module;
		uint32_t parent, kind;
	} key;
	struct kp_frame_label label;
	struct kp_count self[KP_SIDE_COUNT];
	uint32_t size;                  /* the number of nodes in its subtree */
	uint32_t position, next_callee; /* indices in the finished tree */
};

/* Stacks share their outer frames, so the node of each frame is cached. */
struct frame_cache {
	uint32_t from, to; /* below node `from`, the frame is node `to`; ROOT if not known yet */
	bool zoomed;       /* a zoom matches the frame or one of its callers */
};

struct site {
	struct kp_frame_label label; /* its name is NULL until it is needed */
	bool zoomed;
};

/* Adds the stacks of one side. */
struct builder {
	struct kp_calltree *tree;
	struct kp_dense_map *nodes;
	const struct kp_view *view, *other;
	const char *process; /* a name for all processes, or NULL */
	struct site *sites;
	struct frame_cache *frames_seen; /* for each frame */
	KP_VEC(uint32_t) path;
};

static void builder_deinit(struct builder *builder)
{
	free(builder->sites);
	free(builder->frames_seen);
	kp_vec_deinit(&builder->path);
}

static struct node *node_at(const struct kp_dense_map *nodes, uint32_t index)
{
	return kp_dense_map_at(nodes, index);
}

static bool has_bin(const struct kp_calltree *tree, enum kp_side side, const struct kp_bin *bin)
{
	return bin->key.event == tree->source.events[side] &&
	       kp_view_has_bin(tree->source.views[side], bin);
}

static enum kp_unit choose_unit(const struct kp_calltree *tree)
{
	const struct kp_calltree_source *source = &tree->source;
	uint64_t period = 0;
	bool one_period = true;
	const struct kp_profile_event *event = kp_calltree_event(tree);
	for (enum kp_side side = 0; side < KP_SIDE_COUNT && source->views[side]; side++) {
		if (source->views[side]->totals[source->events[side]].bytes)
			return KP_UNIT_BYTES;
		KP_EACH(bin, &source->views[side]->profile->bins) {
			/* Idle hits are rounded from measured time, so ignore their period. */
			if (!has_bin(tree, side, bin) || bin->key.context == KP_CONTEXT_IDLE ||
			    !bin->value.hits)
				continue;
			period = period ?: bin->value.weight / bin->value.hits;
			one_period &= bin->value.weight == bin->value.hits * period;
		}
	}
	if (one_period && event->kind != KP_EVENT_OFF_CPU)
		return KP_UNIT_HITS;
	return kp_measures_time(event) ? KP_UNIT_NANOSECONDS : KP_UNIT_EVENTS;
}

static struct kp_count count_of(const struct kp_calltree *tree, struct kp_sample_value value)
{
	uint64_t units = tree->unit == KP_UNIT_BYTES ? value.bytes : value.weight;
	return (struct kp_count){ tree->unit == KP_UNIT_HITS ? value.hits : units, value.hits };
}

/* Moves *at to its callee with this label. All descend functions return false if memory ran out. */
static bool descend(struct builder *builder, const struct kp_frame_label *label, uint32_t *at)
{
	/* Consecutive lumped frames are one node, since their number differs between builds. */
	if (label->lumped && node_at(builder->nodes, *at)->key.name == label->name)
		return true;
	/* A library's name may change with its version. */
	struct node_key key = { label->name, builder->other ? NULL : label->module, *at,
				label->kind };
	struct node *node = label->name ? kp_dense_map_insert(builder->nodes, &key) : NULL;
	if (!node)
		return false;
	if (!node->label.name)
		node->label = *label;
	if (!kp_aliases_distinct(node->label.aliases))
		node->label.aliases = label->aliases;
	*at = (uint32_t)(node - node_at(builder->nodes, ROOT));
	return true;
}

static bool descend_to_text(struct builder *builder, const char *text, uint32_t *at)
{
	struct kp_frame_label label = {
		kp_intern(builder->tree->strings, *text ? text : KP_UNKNOWN), .kind = KP_FRAME_OTHER
	};
	return descend(builder, &label, at);
}

static bool descend_to_site(struct builder *builder, uint32_t site, uint32_t *at)
{
	struct kp_frame_label *label = &builder->sites[site].label;
	return (label->name || kp_label_site(builder->view, &(struct kp_bin){ .key.site = site },
					     builder->other, builder->tree->strings, label)) &&
	       descend(builder, label, at);
}

static bool descend_to_keys(struct builder *builder, const struct kp_bin *bin, uint32_t *at)
{
	const struct kp_grouping *grouping = builder->tree->source.grouping;
	if (!grouping || !grouping->count)
		return descend_to_text(builder,
				       builder->process ?: kp_view_comm(builder->view, bin), at);
	for (size_t i = 0; i < grouping->count; i++) {
		const struct kp_column *column = &grouping->fields[i]->column;
		struct kp_cell cell = grouping->fields[i]->cell(builder->view, bin);
		if (column->minor || cell.type == KP_CELL_EMPTY)
			continue;
		char number[2 * sizeof(struct kp_number_text)];
		snprintf(number, sizeof number, "%s=%s", column->name, kp_format_cell(cell).text);
		if (!descend_to_text(builder, cell.type == KP_CELL_TEXT ? cell.text : number, at))
			return false;
	}
	return true;
}

static bool descend_to_callers(struct builder *builder, uint32_t innermost, uint32_t *at)
{
	const struct kp_frame *frames = builder->view->profile->frames.items;
	uint32_t from = *at;
	builder->path.count = 0;
	for (uint32_t frame = innermost; frame != KP_NONE; frame = frames[frame].caller) {
		const struct frame_cache *frame_cache = &builder->frames_seen[frame];
		if (frame_cache->to != ROOT && frame_cache->from == from) {
			*at = frame_cache->to;
			break;
		}
		if (!kp_vec_push(&builder->path, frame))
			return false;
	}
	while (builder->path.count) {
		uint32_t frame = builder->path.items[--builder->path.count];
		if (!descend_to_site(builder, frames[frame].site, at))
			return false;
		builder->frames_seen[frame].from = from;
		builder->frames_seen[frame].to = *at;
	}
	return true;
}

static bool is_zoomed(const struct builder *builder, uint32_t site, uint32_t callers)
{
	return builder->sites[site].zoomed ||
	       (callers != KP_NONE && builder->frames_seen[callers].zoomed);
}

static void apply_zooms(struct builder *builder)
{
	const struct kp_profile *profile = builder->view->profile;
	for (uint32_t i = 0; i < profile->sites.count; i++)
		builder->sites[i].zoomed =
			kp_view_is_zoomed(builder->view, &(struct kp_bin){ .key.site = i });
	for (size_t i = 0; i < profile->frames.count; i++)
		builder->frames_seen[i].zoomed = is_zoomed(builder, profile->frames.items[i].site,
							   profile->frames.items[i].caller);
}

/* The comm that all the processes of a side share, or NULL. */
static const char *only_process(const struct kp_calltree *tree, enum kp_side side)
{
	const struct kp_view *view = tree->source.views[side];
	const char *name = NULL;
	KP_EACH(bin, &view->profile->bins) {
		if (!has_bin(tree, side, bin))
			continue;
		name = name ?: kp_view_comm(view, bin);
		if (strcmp(name, kp_view_comm(view, bin)) != 0)
			return NULL;
	}
	return name;
}

static bool add_side(struct kp_calltree *tree, enum kp_side side, struct kp_dense_map *nodes)
{
	const struct kp_view *view = tree->source.views[side];
	const struct kp_profile *profile = view->profile;
	KP_AUTO(builder_deinit)
	struct builder builder = {
		.tree = tree,
		.nodes = nodes,
		.view = view,
		.other = tree->source.views[side == KP_SIDE_NEW ? KP_SIDE_OLD : KP_SIDE_NEW],
		.sites = calloc(profile->sites.count + 1, sizeof *builder.sites),
		.frames_seen = calloc(profile->frames.count + 1, sizeof *builder.frames_seen),
	};
	if (!builder.sites || !builder.frames_seen)
		return false;
	/* Two builds of one program are often kept under two names. */
	if (side == KP_SIDE_OLD && only_process(tree, KP_SIDE_OLD))
		builder.process = only_process(tree, KP_SIDE_NEW);
	apply_zooms(&builder);
	tree->whole[side] = count_of(tree, view->totals[tree->source.events[side]]);

	KP_EACH(bin, &profile->bins) {
		struct kp_count count = count_of(tree, bin->value);
		uint32_t callers = kp_bin_has_stack(profile, bin) ? bin->key.callers : KP_NONE;
		if (!has_bin(tree, side, bin) || !count.units ||
		    !(is_zoomed(&builder, bin->key.site, callers) ||
		      (kp_bin_driver(profile, bin) && kp_view_is_zoomed(view, bin))))
			continue;
		uint32_t at = ROOT;
		if (!descend_to_keys(&builder, bin, &at) ||
		    !descend_to_callers(&builder, callers, &at) ||
		    !descend_to_site(&builder, bin->key.site, &at))
			return false;
		kp_count_add(&node_at(nodes, at)->self[side], count);
	}
	return true;
}

static int by_parent_and_name(const void *first, const void *second)
{
	const struct node_key *a = &(*(struct node *const *)first)->key;
	const struct node_key *b = &(*(struct node *const *)second)->key;
	return KP_COMPARE(a->parent, b->parent)		  ?:
	       strcmp(a->name, b->name)			  ?:
	       strcmp(a->module ?: "", b->module ?: "") ?:
							  KP_COMPARE(a->kind, b->kind);
}

/* Orders the nodes depth first. A node is always created after its parent, so this needs no
 * recursion, however deep a stack is. */
static bool flatten(struct kp_calltree *tree, const struct kp_dense_map *nodes)
{
	KP_AUTO_VEC KP_VEC(struct node *) order = { 0 };
	if (!nodes->count || !kp_vec_reserve(&order, nodes->count) ||
	    !kp_vec_reserve(&tree->calls, nodes->count))
		return false;
	for (uint32_t i = (uint32_t)nodes->count - 1; i != ROOT; i--) {
		struct node *node = node_at(nodes, i);
		node_at(nodes, node->key.parent)->size += ++node->size;
		order.items[order.count++] = node;
	}
	kp_vec_sort(&order, by_parent_and_name);

	struct kp_call *calls = tree->calls.items;
	tree->calls.count = nodes->count;
	calls[ROOT] = (struct kp_call){ .label = { "all", .kind = KP_FRAME_OTHER },
					.parent = KP_NONE,
					.end = (uint32_t)nodes->count };
	node_at(nodes, ROOT)->next_callee = ROOT + 1;
	KP_EACH(each, &order) {
		struct node *node = *each;
		struct node *parent = node_at(nodes, node->key.parent);
		node->position = parent->next_callee;
		node->next_callee = node->position + 1;
		parent->next_callee += node->size;
		struct kp_call *call = &calls[node->position];
		*call = (struct kp_call){ node->label, calls[parent->position].depth + 1,
					  parent->position, .end = parent->next_callee };
		memcpy(call->self, node->self, sizeof call->self);
	}
	for (struct kp_call *call = kp_vec_last(&tree->calls); call != &calls[ROOT]; call--) {
		for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++) {
			kp_count_add(&call->total[side], call->self[side]);
			kp_count_add(&calls[call->parent].total[side], call->total[side]);
		}
	}
	return true;
}

static bool build_tree(struct kp_calltree *tree)
{
	tree->strings = kp_strings_create();
	tree->unit = choose_unit(tree);
	KP_AUTO(kp_dense_map_deinit)
	struct kp_dense_map nodes = kp_dense_map_make(sizeof(struct node_key), sizeof(struct node));
	return tree->strings &&
	       kp_dense_map_insert(&nodes, &(struct node_key){ .parent = KP_NONE }) &&
	       add_side(tree, KP_SIDE_NEW, &nodes) &&
	       (!kp_calltree_compares(tree) || add_side(tree, KP_SIDE_OLD, &nodes)) &&
	       flatten(tree, &nodes);
}

int kp_calltrees_init(kp_calltrees *trees, const struct kp_view *old, const struct kp_view *view,
		      const struct kp_grouping *grouping, struct kp_error *err)
{
	*trees = (kp_calltrees){ 0 };
	for (size_t event = 0; event < view->profile->event_count; event++) {
		struct kp_calltree_source source = { { view, old }, { (uint8_t)event }, grouping };
		if (old && !kp_find_event(old->profile, view->profile->events[event].name,
					  &source.events[KP_SIDE_OLD]))
			continue;
		if (!kp_vec_push(trees, (struct kp_calltree){ .source = source }) ||
		    !build_tree(kp_vec_last(trees)))
			return kp_no_memory(err);
	}
	return old && !kp_count_common_events(old->profile, view->profile, err) ? -1 : 0;
}

void kp_calltrees_deinit(kp_calltrees *trees)
{
	KP_EACH(tree, trees) {
		kp_vec_deinit(&tree->calls);
		kp_strings_destroy(tree->strings);
	}
	kp_vec_deinit(trees);
}
