#include "report/flame/call_walk.h"

#include "base/macros.h"
#include "report/flame/stack_index.h"

enum stage {
	IN_KEYS,
	IN_CALLERS,
	IN_SAMPLED_SITE,
};

/* Some stacks that are equal down to a call that has not been visited. Each stack is in at most one
 * cursor. A call is all the cursors with one depth and one rank of label. */
struct cursor {
	struct kp_stack_range stacks;
	uint32_t label, depth;
	uint32_t frame; /* KP_NONE outside IN_CALLERS */
	/* In the keys, as for kp_call_labels_next_key(). Otherwise the number of inlined functions
	 * that are still to come at the site. */
	uint16_t position;
	uint8_t stage, side;
};

/* The cursors of one rank, while they are sorted. */
struct bucket {
	uint32_t next, left;
};

struct kp_call_walk {
	struct kp_call_labels labels;
	struct kp_stack_index indices[KP_SIDE_COUNT];
	KP_VEC(struct cursor) cursors; /* the next call is last */
	size_t first_callee;           /* in `cursors`, for the call that was just visited */
	struct bucket *buckets;        /* by rank */
	KP_VEC(uint32_t) ranks;        /* of the buckets in use */
	bool started, failed;
};

struct kp_call_walk *kp_call_walk_create(const struct kp_calltree *tree)
{
	KP_AUTO(kp_call_walk_destroy_p) struct kp_call_walk *walk = calloc(1, sizeof *walk);
	bool ok = walk && kp_call_labels_init(&walk->labels, tree);
	for (enum kp_side side = 0; side < KP_SIDE_COUNT && tree->source.views[side]; side++)
		ok = ok && kp_stack_index_init(&walk->indices[side], &walk->labels, side);
	if (!ok || !kp_call_labels_rank(&walk->labels))
		return NULL;
	walk->buckets = calloc(walk->labels.list.count + 1, sizeof *walk->buckets);
	return walk->buckets ? KP_TAKE(walk) : NULL;
}

void kp_call_walk_destroy(struct kp_call_walk *walk)
{
	if (!walk)
		return;
	kp_call_labels_deinit(&walk->labels);
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
		kp_stack_index_deinit(&walk->indices[side]);
	kp_vec_deinit(&walk->cursors);
	free(walk->buckets);
	kp_vec_deinit(&walk->ranks);
	free(walk);
}

bool kp_call_walk_failed(const struct kp_call_walk *walk)
{
	return walk->failed;
}

static uint32_t rank_of(const struct kp_call_walk *walk, const struct cursor *cursor)
{
	return walk->labels.ranks[cursor->label];
}

/* Adds a cursor that has moved from `call` to a new label. */
static void push(struct kp_call_walk *walk, const struct kp_call *call, struct cursor cursor)
{
	/* Consecutive lumped frames are one call, since their number differs between builds. */
	bool stays = call->label.lumped &&
		     kp_call_labels_at(&walk->labels, cursor.label).name == call->label.name;
	cursor.depth = call->depth + !stays;
	walk->failed |= !kp_vec_push(&walk->cursors, cursor);
}

/* Moves a cursor to the next function at its site, or with `enters` to the outermost function. */
static void push_at_site(struct kp_call_walk *walk, const struct kp_call *call,
			 struct cursor cursor, bool enters)
{
	const struct kp_stack_index *index = &walk->indices[cursor.side];
	uint32_t site = cursor.stage == IN_CALLERS ? index->profile->frames.items[cursor.frame].site
						   : index->sites[cursor.stacks.first];
	unsigned int limit = !index->has_callers ? 0 : enters ? UINT16_MAX : cursor.position - 1U;
	for (cursor.position = 0;
	     cursor.position < limit && kp_inlined_call_of(index->profile, site) != KP_NONE;
	     cursor.position++)
		site = kp_inlined_call_of(index->profile, site);
	cursor.label = walk->labels.of_site[cursor.side].items[site];
	push(walk, call, cursor);
}

/* Moves the stacks of a cursor one label inwards, or counts them in the call if they end there. */
static void advance(struct kp_call_walk *walk, struct kp_call *call, struct cursor cursor)
{
	const struct kp_stack_index *index = &walk->indices[cursor.side];
	if (cursor.stage == IN_KEYS) {
		walk->failed |= !kp_call_labels_next_key(
			&walk->labels, cursor.side, kp_stack_index_bin(index, cursor.stacks.first),
			&cursor.position, &cursor.label);
		if (cursor.label != KP_NONE) {
			push(walk, call, cursor);
			return;
		}
	} else if (cursor.position) {
		push_at_site(walk, call, cursor, false);
		return;
	} else if (cursor.stage == IN_SAMPLED_SITE) {
		kp_count_add(&call->self[cursor.side], kp_stack_index_sum(index, cursor.stacks));
		return;
	}
	while (cursor.stacks.first < cursor.stacks.end) {
		struct cursor callee = cursor;
		callee.frame = kp_stack_index_descend(index, cursor.frame, &callee.stacks);
		callee.stage = callee.frame == KP_NONE ? IN_SAMPLED_SITE : IN_CALLERS;
		push_at_site(walk, call, callee, true);
		cursor.stacks.first = callee.stacks.end;
	}
}

static int highest_first(const void *first, const void *second)
{
	return KP_COMPARE(*(const uint32_t *)second, *(const uint32_t *)first);
}

/* Sorts the callees' cursors, the highest rank first. Many cursors may share few ranks, so this
 * sorts only the ranks, and then swaps each cursor into its bucket. */
static void sort_callees(struct kp_call_walk *walk)
{
	struct cursor *cursors = walk->cursors.items;
	walk->ranks.count = 0;
	for (size_t i = walk->first_callee; i < walk->cursors.count; i++) {
		uint32_t rank = rank_of(walk, &cursors[i]);
		if (!walk->buckets[rank].left++ && !kp_vec_push(&walk->ranks, rank)) {
			walk->failed = true;
			return;
		}
	}
	kp_vec_sort(&walk->ranks, highest_first);
	uint32_t next = (uint32_t)walk->first_callee;
	KP_EACH(rank, &walk->ranks) {
		walk->buckets[*rank].next = next;
		next += walk->buckets[*rank].left;
	}
	KP_EACH(rank, &walk->ranks) {
		for (const struct bucket *bucket = &walk->buckets[*rank]; bucket->left;) {
			struct cursor cursor = cursors[bucket->next];
			struct bucket *home = &walk->buckets[rank_of(walk, &cursor)];
			cursors[bucket->next] = cursors[home->next];
			cursors[home->next++] = cursor;
			home->left--;
		}
	}
}

/* Sets the depth and totals of the call whose last cursor is before `end`. Returns its first. */
static size_t sum_call(const struct kp_call_walk *walk, size_t end, struct kp_call *call)
{
	const struct cursor *last = &walk->cursors.items[end - 1];
	*call = (struct kp_call){ .depth = last->depth };
	for (; end; end--) {
		const struct cursor *cursor = &walk->cursors.items[end - 1];
		if (cursor->depth != last->depth || rank_of(walk, cursor) != rank_of(walk, last))
			break;
		kp_count_add(&call->total[cursor->side],
			     kp_stack_index_sum(&walk->indices[cursor->side], cursor->stacks));
	}
	return end;
}

/* Orders cursors by their first bins, the new side first. */
static uint64_t first_bin_of(const struct kp_call_walk *walk, const struct cursor *cursor)
{
	uint32_t first = UINT32_MAX;
	for (uint32_t i = cursor->stacks.first; i < cursor->stacks.end; i++)
		first = KP_MIN(first, walk->indices[cursor->side].bins[i]);
	return (uint64_t)cursor->side << 32 | first;
}

/* Labels of one rank may differ in module and aliases. The call gets the label of its first bin,
 * and the first aliases that are distinct. */
static struct kp_frame_label choose_label(const struct kp_call_walk *walk)
{
	uint32_t last = kp_vec_last(&walk->cursors)->label;
	struct kp_frame_label chosen = kp_call_labels_at(&walk->labels, last);
	bool differ = false;
	for (size_t i = walk->first_callee; i < walk->cursors.count; i++)
		differ |= walk->cursors.items[i].label != last;

	uint64_t first = UINT64_MAX;
	uint64_t first_marked = UINT64_MAX;
	const struct kp_aliases *aliases = chosen.aliases;
	for (size_t i = walk->first_callee; differ && i < walk->cursors.count; i++) {
		const struct cursor *cursor = &walk->cursors.items[i];
		struct kp_frame_label label = kp_call_labels_at(&walk->labels, cursor->label);
		uint64_t bin = first_bin_of(walk, cursor);
		if (bin < first) {
			first = bin;
			chosen = label;
		}
		if (bin < first_marked && kp_aliases_distinct(label.aliases)) {
			first_marked = bin;
			aliases = label.aliases;
		}
	}
	chosen.aliases = aliases;
	return chosen;
}

static void start_at_root(struct kp_call_walk *walk, struct kp_call *root)
{
	*root = (struct kp_call){ .label = { "all", .kind = KP_FRAME_OTHER } };
	walk->first_callee = 0;
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++) {
		const struct kp_stack_index *index = &walk->indices[side];
		for (size_t group = 0; group < index->group_count; group++) {
			struct cursor cursor = { { index->first_of_group[group],
						   index->first_of_group[group + 1] },
						 .frame = KP_NONE,
						 .stage = IN_KEYS,
						 .side = (uint8_t)side };
			kp_count_add(&root->total[side], kp_stack_index_sum(index, cursor.stacks));
			walk->failed |= !kp_vec_push(&walk->cursors, cursor);
		}
	}
}

bool kp_call_walk_next(struct kp_call_walk *walk, struct kp_call *call)
{
	if (walk->failed || (walk->started && !walk->cursors.count)) {
		walk->started = false;
		return false;
	}
	if (walk->started) {
		walk->first_callee = sum_call(walk, walk->cursors.count, call);
		call->label = choose_label(walk);
	} else {
		start_at_root(walk, call);
		walk->started = true;
	}
	/* Replaces the call's cursors with those of its callees. */
	for (size_t i = walk->first_callee; i < walk->cursors.count && !walk->failed;) {
		struct cursor cursor = walk->cursors.items[i];
		if (cursor.depth > call->depth) {
			i++;
			continue;
		}
		walk->cursors.items[i] = walk->cursors.items[--walk->cursors.count];
		advance(walk, call, cursor);
	}
	if (walk->cursors.count - walk->first_callee > 1)
		sort_callees(walk);
	return !walk->failed;
}

void kp_call_walk_skip_callees(struct kp_call_walk *walk)
{
	walk->cursors.count = walk->first_callee;
}

bool kp_call_walk_peek_callee(const struct kp_call_walk *walk, size_t *position,
			      struct kp_call *callee)
{
	size_t end = walk->cursors.count - *position;
	if (end == walk->first_callee)
		return false;
	*position = walk->cursors.count - sum_call(walk, end, callee);
	return true;
}
