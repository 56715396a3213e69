/* folded.c - the folded format: one line for each stack, as "outer;inner COUNT".
 *
 * A comparison has two counts, the old count first.
 */
#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"
#include "report/flame/call_walk.h"
#include "report/flame/flamegraph.h"

enum {
	MAX_CACHED_LABELS = 1 << 16
};

/* Flame graph tools colour a frame by its suffix, and remove the suffix from the name. */
static const char *const suffixes[KP_FRAME_KIND_COUNT] = {
	[KP_FRAME_KERNEL] = "_[k]",
	[KP_FRAME_UNNAMED_KERNEL] = "_[k]",
	[KP_FRAME_JIT] = "_[j]",
};

/* A label is in many calls, so its text is cached. */
struct folded_label {
	const char *name;
	const struct kp_aliases *aliases;
	char *text; /* not in the key */
};

struct folding {
	const struct kp_calltree *tree;
	const struct kp_view_options *options;
	struct kp_call_walk *walk;
	struct kp_dense_map labels;
	KP_VEC(char) line;   /* the frames down to the current call, each followed by a semicolon */
	KP_VEC(size_t) ends; /* by depth: the length of the line down to that call */
	/* --top keeps the lines with more units than `top_units`, and `ties` more that are equal.
	 */
	uint64_t top_units, ties;
};

static void clear_labels(struct folding *folding)
{
	for (size_t i = kp_dense_map_clear(&folding->labels); i--;)
		free(((struct folded_label *)kp_dense_map_at(&folding->labels, i))->text);
}

static void folding_deinit(struct folding *folding)
{
	kp_call_walk_destroy(folding->walk);
	clear_labels(folding);
	kp_dense_map_deinit(&folding->labels);
	kp_vec_deinit(&folding->line);
	kp_vec_deinit(&folding->ends);
}

/* The format has no quoting, so characters that would be read as syntax are replaced. The caller
 * frees the result. NULL if memory ran out. */
static char *fold_label(const struct kp_frame_label *label)
{
	KP_AUTO_FREE char *marked = NULL;
	if (kp_aliases_distinct(label->aliases)) {
		KP_AUTO_FREE char *mark = kp_aliases_mark(label->aliases, KP_DEFAULT_MARK_ROOM);
		char *joined;
		if (!mark || asprintf(&joined, "%s%s", label->name, mark) < 0)
			return NULL;
		marked = joined;
	}
	char *text = kp_escaped(marked ?: label->name, KP_ESCAPE_CONTROLS);
	if (!text)
		return NULL;
	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	/* A name such as "Worker 2" would give its line a second count. */
	char *blank = strrchr(text, ' ');
	if (blank && !blank[1 + strspn(blank + 1, "0123456789.")])
		*blank = '_';
	return text;
}

static bool append(struct folding *folding, const char *text)
{
	size_t length = strlen(text);
	if (!kp_vec_reserve(&folding->line, length + 1))
		return false;
	memcpy(folding->line.items + folding->line.count, text, length + 1);
	folding->line.count += length;
	return true;
}

static bool append_frame(struct folding *folding, const struct kp_frame_label *label)
{
	if (folding->labels.count == MAX_CACHED_LABELS)
		clear_labels(folding);
	struct folded_label *cached = kp_dense_map_insert(
		&folding->labels, &(struct folded_label){ label->name, label->aliases, NULL });
	if (cached && !cached->text)
		cached->text = fold_label(label);
	return cached && cached->text && append(folding, cached->text) &&
	       append(folding, suffixes[label->kind] ?: "") && append(folding, ";");
}

/* The units of the call's line; 0 if no stack ends at the call, or --min-hits omits the line. */
static uint64_t line_units(const struct folding *folding, const struct kp_call *call)
{
	const struct kp_count *self = call->self;
	return self[KP_SIDE_NEW].hits + self[KP_SIDE_OLD].hits < folding->options->min_hits
		       ? 0
		       : self[KP_SIDE_NEW].units + self[KP_SIDE_OLD].units;
}

static int largest_first(const void *first, const void *second)
{
	return KP_COMPARE(*(const uint64_t *)second, *(const uint64_t *)first);
}

static bool apply_top(struct folding *folding)
{
	uint64_t top = folding->options->top;
	KP_AUTO_VEC KP_VEC(uint64_t) lines = { 0 };
	for (struct kp_call call; top && kp_call_walk_next(folding->walk, &call);) {
		if (line_units(folding, &call) && !kp_vec_push(&lines, line_units(folding, &call)))
			return false;
	}
	if (lines.count <= top)
		return true;
	kp_vec_sort(&lines, largest_first);
	folding->top_units = lines.items[top - 1];
	for (size_t i = 0; i < top; i++)
		folding->ties += lines.items[i] == folding->top_units;
	return true;
}

static void put_line(struct folding *folding, const struct kp_call *call, FILE *out)
{
	uint64_t units = line_units(folding, call);
	if (units < folding->top_units || (units == folding->top_units && !folding->ties))
		return;
	folding->ties -= units == folding->top_units;
	fwrite(folding->line.items, 1, folding->line.count - 1, out);
	if (kp_calltree_compares(folding->tree))
		fprintf(out, " %" PRIu64, call->self[KP_SIDE_OLD].units);
	fprintf(out, " %" PRIu64 "\n", call->self[KP_SIDE_NEW].units);
}

static bool put_tree(const struct kp_calltree *tree, bool name_event, FILE *out)
{
	KP_AUTO(folding_deinit)
	struct folding folding = { tree, tree->source.views[KP_SIDE_NEW]->options,
				   kp_call_walk_create(tree),
				   .labels = kp_dense_map_make(offsetof(struct folded_label, text),
							       sizeof(struct folded_label)) };
	struct kp_frame_label event = { kp_calltree_event(tree)->name, .kind = KP_FRAME_OTHER };
	if (!folding.walk || !apply_top(&folding) ||
	    (name_event && !append_frame(&folding, &event)))
		return false;
	struct kp_call call;
	if (!kp_call_walk_next(folding.walk, &call) ||
	    !kp_vec_push(&folding.ends, folding.line.count))
		return false;
	/* The root has no frame and no line. */
	while (!ferror(out) && kp_call_walk_next(folding.walk, &call)) {
		folding.ends.count = call.depth;
		folding.line.count = *kp_vec_last(&folding.ends);
		if (!append_frame(&folding, &call.label) ||
		    !kp_vec_push(&folding.ends, folding.line.count))
			return false;
		put_line(&folding, &call, out);
	}
	return !kp_call_walk_failed(folding.walk);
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
