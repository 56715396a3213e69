#include "report/flame/call_labels.h"

#include "base/macros.h"

/* A struct kp_frame_label without padding. Its strings are interned, so they compare as pointers.
 */
struct entry {
	const char *name, *module;
	const struct kp_aliases *aliases;
	uint32_t kind, lumped;
};

/* The label of a site depends only on its module and function. */
struct labelled_function {
	uint32_t module, function;
	uint64_t id; /* the label plus one */
};

struct kp_frame_label kp_call_labels_at(const struct kp_call_labels *labels, uint32_t label)
{
	const struct entry *entry = kp_dense_map_at(&labels->list, label);
	return (struct kp_frame_label){ entry->name, entry->module, entry->aliases,
					(enum kp_frame_kind)entry->kind, entry->lumped };
}

static bool add_label(struct kp_call_labels *labels, struct kp_frame_label label, uint32_t *index)
{
	struct entry key = { label.name, label.module, label.aliases, label.kind, label.lumped };
	const struct entry *entry = label.name ? kp_dense_map_insert(&labels->list, &key) : NULL;
	if (entry)
		*index = (uint32_t)(entry - (struct entry *)labels->list.entries);
	return entry;
}

static bool add_text(struct kp_call_labels *labels, const char *text, uint32_t *index)
{
	const char *name = kp_intern(labels->strings, *text ? text : KP_UNKNOWN);
	return add_label(labels, (struct kp_frame_label){ name, .kind = KP_FRAME_OTHER }, index);
}

static bool label_sites(struct kp_call_labels *labels, enum kp_side side)
{
	const struct kp_view *const *views = labels->tree->source.views;
	const kp_sites *sites = &views[side]->profile->sites;
	KP_AUTO(kp_dense_map_deinit)
	struct kp_dense_map functions = kp_dense_map_make(offsetof(struct labelled_function, id),
							  sizeof(struct labelled_function));
	for (uint32_t i = 0; i < sites->count; i++) {
		struct labelled_function key = { sites->items[i].module, sites->items[i].function,
						 0 };
		struct labelled_function *known = kp_dense_map_insert(&functions, &key);
		if (!known)
			return false;
		struct kp_frame_label label;
		uint32_t index = (uint32_t)known->id - 1;
		if (!known->id && !(kp_label_site(views[side], &(struct kp_bin){ .key.site = i },
						  views[!side], labels->strings, &label) &&
				    add_label(labels, label, &index)))
			return false;
		known->id = (uint64_t)index + 1;
		if (!kp_vec_push(&labels->of_site[side], index))
			return false;
	}
	return true;
}

/* The comm that all the processes of a side share, or NULL. */
static const char *only_process(const struct kp_calltree *tree, enum kp_side side)
{
	const struct kp_view *view = tree->source.views[side];
	const char *name = NULL;
	KP_EACH(bin, &view->profile->bins) {
		if (!kp_calltree_has_bin(tree, side, bin))
			continue;
		name = name ?: kp_view_comm(view, bin);
		if (strcmp(name, kp_view_comm(view, bin)) != 0)
			return NULL;
	}
	return name;
}

bool kp_call_labels_init(struct kp_call_labels *labels, const struct kp_calltree *tree)
{
	*labels = (struct kp_call_labels){
		.tree = tree,
		.strings = kp_strings_create(),
		.list = kp_dense_map_make(sizeof(struct entry), sizeof(struct entry)),
	};
	/* Two builds of one program are often kept under two names. */
	if (kp_calltree_compares(tree) && only_process(tree, KP_SIDE_OLD))
		labels->old_process = only_process(tree, KP_SIDE_NEW);
	return labels->strings && label_sites(labels, KP_SIDE_NEW) &&
	       (!kp_calltree_compares(tree) || label_sites(labels, KP_SIDE_OLD));
}

void kp_call_labels_deinit(struct kp_call_labels *labels)
{
	kp_strings_destroy(labels->strings);
	kp_dense_map_deinit(&labels->list);
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
		kp_vec_deinit(&labels->of_site[side]);
	free(labels->ranks);
}

bool kp_call_labels_next_key(struct kp_call_labels *labels, enum kp_side side,
			     const struct kp_bin *bin, uint16_t *position, uint32_t *label)
{
	const struct kp_view *view = labels->tree->source.views[side];
	const struct kp_grouping *grouping = labels->tree->source.grouping;
	*label = KP_NONE;
	if (!grouping || !grouping->count) {
		const char *process = side == KP_SIDE_OLD ? labels->old_process : NULL;
		return (*position)++ || add_text(labels, process ?: kp_view_comm(view, bin), label);
	}
	while (*position < grouping->count) {
		const struct kp_field *field = grouping->fields[(*position)++];
		struct kp_cell cell =
			field->column.minor ? kp_empty_cell() : field->cell(view, bin);
		if (cell.type == KP_CELL_EMPTY)
			continue;
		if (cell.type == KP_CELL_TEXT)
			return add_text(labels, cell.text, label);
		char number[2 * sizeof(struct kp_number_text)];
		snprintf(number, sizeof number, "%s=%s", field->column.name,
			 kp_format_cell(cell).text);
		return add_text(labels, number, label);
	}
	return true;
}

static int by_name(const void *first, const void *second, void *context)
{
	const struct kp_call_labels *labels = context;
	const struct entry *a = kp_dense_map_at(&labels->list, *(const uint32_t *)first);
	const struct entry *b = kp_dense_map_at(&labels->list, *(const uint32_t *)second);
	int order = strcmp(a->name, b->name);
	/* In a comparison the module is ignored: a library's name may change with its version. */
	if (!order && !kp_calltree_compares(labels->tree))
		order = strcmp(a->module ?: "", b->module ?: "");
	return order ?: KP_COMPARE(a->kind, b->kind);
}

bool kp_call_labels_rank(struct kp_call_labels *labels)
{
	size_t count = labels->list.count;
	KP_AUTO_FREE uint32_t *sorted = calloc(count + 1, sizeof *sorted);
	labels->ranks = calloc(count + 1, sizeof *labels->ranks);
	if (!sorted || !labels->ranks)
		return false;
	for (uint32_t i = 0; i < count; i++)
		sorted[i] = i;
	qsort_r(sorted, count, sizeof *sorted, by_name, labels);
	for (uint32_t i = 1; i < count; i++)
		labels->ranks[sorted[i]] = by_name(&sorted[i - 1], &sorted[i], labels)
						   ? i
						   : labels->ranks[sorted[i - 1]];
	return true;
}
