/* folded.c - the folded format: one line for each stack, as "outer;inner COUNT".
 *
 * A comparison has two counts, the old count first.
 */
#include <inttypes.h>

#include "base/containers/idmap.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/flame/flamegraph.h"

typedef KP_VEC(const struct kp_call *) call_list;

/* Flame graph tools colour a frame by its suffix, and remove the suffix from the name. */
static const char *const suffixes[KP_FRAME_KIND_COUNT] = {
	[KP_FRAME_KERNEL] = "_[k]",
	[KP_FRAME_UNNAMED_KERNEL] = "_[k]",
	[KP_FRAME_JIT] = "_[j]",
};

/* The format has no quoting, so characters that would be read as syntax are replaced. A name is on
 * many lines, so the result is cached. NULL if memory ran out. */
static const char *folded_name(const struct kp_calltree *tree, struct kp_idmap *cache,
			       const char *name)
{
	const char **folded = kp_idmap_insert(cache, (uintptr_t)name);
	if (!folded || *folded)
		return folded ? *folded : NULL;
	KP_AUTO_FREE char *text = kp_escaped(name, KP_ESCAPE_CONTROLS);
	if (!text)
		return NULL;
	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	/* A name such as "Worker 2" would give its line a second count. */
	char *blank = strrchr(text, ' ');
	if (blank && !blank[1 + strspn(blank + 1, "0123456789.")])
		*blank = '_';
	return *folded = kp_intern(tree->strings, text);
}

/* NULL if memory ran out. */
static const char *marked_name(const struct kp_calltree *tree, const struct kp_frame_label *label)
{
	if (!kp_aliases_distinct(label->aliases))
		return label->name;
	KP_AUTO_FREE char *mark = kp_aliases_mark(label->aliases, KP_DEFAULT_MARK_ROOM);
	return mark ? kp_internf(tree->strings, "%s%s", label->name, mark) : NULL;
}

static uint64_t self_hits(const struct kp_call *call)
{
	return call->self[KP_SIDE_NEW].hits + call->self[KP_SIDE_OLD].hits;
}

static uint64_t self_units(const struct kp_call *call)
{
	return call->self[KP_SIDE_NEW].units + call->self[KP_SIDE_OLD].units;
}

static int in_tree_order(const void *first, const void *second)
{
	return KP_COMPARE(*(const struct kp_call *const *)first,
			  *(const struct kp_call *const *)second);
}

static int heaviest_first(const void *first, const void *second)
{
	return KP_COMPARE(self_units(*(const struct kp_call *const *)second),
			  self_units(*(const struct kp_call *const *)first))
		       ?: in_tree_order(first, second);
}

/* Lists the calls at which a stack ends, after applying --top and --min-hits. */
static bool choose_lines(const struct kp_calltree *tree, call_list *lines)
{
	const struct kp_view_options *options = tree->source.views[KP_SIDE_NEW]->options;
	KP_EACH(call, &tree->calls) {
		if (self_units(call) && self_hits(call) >= options->min_hits &&
		    !kp_vec_push(lines, call))
			return false;
	}
	if (options->top && lines->count > options->top) {
		kp_vec_sort(lines, heaviest_first);
		lines->count = options->top;
		kp_vec_sort(lines, in_tree_order);
	}
	return true;
}

static bool put_tree(const struct kp_calltree *tree, bool name_event, FILE *out)
{
	KP_AUTO_VEC call_list lines = { 0 };
	KP_AUTO_VEC call_list stack = { 0 };
	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *cache = kp_idmap_create(sizeof(const char *));
	const char *event = cache ? folded_name(tree, cache, kp_calltree_event(tree)->name) : NULL;
	if (!event || !choose_lines(tree, &lines))
		return false;
	for (size_t i = 0; i < lines.count && !ferror(out); i++) {
		const struct kp_call *last = lines.items[i];
		for (const struct kp_call *call = last; call->depth;
		     call = &tree->calls.items[call->parent]) {
			if (!kp_vec_push(&stack, call))
				return false;
		}
		if (name_event)
			fprintf(out, "%s;", event);
		while (stack.count) {
			const struct kp_frame_label *label = &stack.items[--stack.count]->label;
			const char *marked = marked_name(tree, label);
			const char *name = marked ? folded_name(tree, cache, marked) : NULL;
			if (!name)
				return false;
			fputs(name, out);
			fputs(suffixes[label->kind] ?: "", out);
			fputc(stack.count ? ';' : ' ', out);
		}
		if (kp_calltree_compares(tree))
			fprintf(out, "%" PRIu64 " ", last->self[KP_SIDE_OLD].units);
		fprintf(out, "%" PRIu64 "\n", last->self[KP_SIDE_NEW].units);
	}
	return true;
}

int kp_draw_folded(const struct kp_format_input *input, struct kp_writer *writer,
		   struct kp_error *err)
{
	KP_AUTO(kp_calltrees_deinit) kp_calltrees trees;
	if (kp_calltrees_init(&trees, input->old, input->view, input->grouping, err))
		return -1;
	KP_EACH(tree, &trees) {
		if (!put_tree(tree, trees.count > 1, writer->out))
			return kp_no_memory(err);
	}
	return 0;
}
