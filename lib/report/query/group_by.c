#include "report/query/group_by.h"

#include "base/containers/count_sketch.h"
#include "base/containers/hash.h"
#include "base/macros.h"
#include "report/output/writer.h"
#include "report/query/syscalls.h"

enum {
	HITS_COLUMN,
	PERCENT_COLUMN,
	FIRST_FIELD_COLUMN
};

enum {
	MEMORY_LIMIT = 224 << 20, /* for the profile and one table: see kprof-limits(7) */
	MIN_INCLUSIVE_ROWS = 1 << 16,
};

static void add_group(struct kp_group *sum, const struct kp_group *part)
{
	kp_sample_value_add(&sum->value, part->value);
	sum->kernel_weight += part->kernel_weight;
	sum->percent += part->percent;
}

/* Returns the number of words: the event, and then each field's identity. */
static size_t identify(const struct kp_groups *groups, const struct kp_bin *bin, uint64_t *key)
{
	size_t words = 0;
	key[words++] = bin->key.event;
	for (size_t i = 0; i < groups->grouping.count; i++) {
		const struct kp_field *field = groups->grouping.fields[i];
		if (field->identity)
			key[words++] = field->identity(groups->view, bin);
	}
	return words;
}

bool kp_has_function(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	return kp_bin_function(view->profile, bin);
}

bool kp_is_zoomed(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	return kp_view_is_zoomed(view, bin);
}

bool kp_is_zoomed_function(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	return kp_has_function(view, bin, unused) && kp_view_is_zoomed(view, bin);
}

bool kp_is_busy(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)view;
	(void)unused;
	return bin->key.context != KP_CONTEXT_IDLE;
}

bool kp_is_selected(const struct kp_view *view, const struct kp_selection *selection,
		    const struct kp_bin *bin)
{
	return kp_view_has_bin(view, bin) &&
	       (!selection->one_event || bin->key.event == selection->event) &&
	       (!selection->test || selection->test(view, bin, selection->context));
}

/* The value that follows a key in the dense map. */
struct slot {
	uint64_t group; /* the group's index + 1; 0 if the key has no group */
	uint64_t last;  /* the number of the last bin that was added to the inclusive hits */
};

static struct kp_dense_map make_index(const struct kp_grouping *grouping)
{
	size_t key_size = sizeof(uint64_t);
	for (size_t i = 0; i < grouping->count; i++)
		key_size += grouping->fields[i]->identity ? sizeof(uint64_t) : 0;
	return kp_dense_map_make(key_size, key_size + sizeof(struct slot));
}

static bool add_own_hits(struct kp_groups *groups, struct kp_dense_map *index,
			 const struct kp_bin *bin)
{
	uint64_t key[KP_MAX_COLUMNS + 1];
	size_t words = identify(groups, bin, key);
	uint64_t *entry = kp_dense_map_insert(index, key);
	struct slot *slot = entry ? (struct slot *)&entry[words] : NULL;
	if (!slot || (!slot->group && !kp_vec_push(&groups->rows, (struct kp_group){ .bin = bin })))
		return false;
	slot->group = slot->group ?: groups->rows.count;
	bool in_kernel = kp_context_is_kernel_mode(bin->key.context);
	add_group(&groups->rows.items[slot->group - 1],
		  &(struct kp_group){ .value = bin->value,
				      .kernel_weight = in_kernel ? bin->value.weight : 0 });
	return true;
}

/* One pass over the frames of all the stacks. Most tables need only one pass. But the rows with
 * only inclusive hits can be as many as the frames times the threads. If they do not fit, a second
 * pass estimates their hits, and further passes add only the rows that may reach `min_hits`. */
struct pass {
	struct kp_groups *groups;
	struct kp_dense_map *index;
	size_t max_frames;
	bool may_add_rows, estimates, overflowed;
	struct kp_count_sketch *sketch; /* NULL in the first pass */
	uint64_t min_hits;
};

static void pass_deinit(struct pass *pass)
{
	free(pass->sketch);
}

static uint64_t hash_of(const uint64_t *key, size_t words)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < words; i++)
		hash = kp_hash_mix(hash, key[i]);
	return kp_hash_mix(hash, 0);
}

/* `number` identifies the bin, so that a recursive function counts each hit once. */
static bool add_frame(struct pass *pass, const struct kp_bin *frame, uint64_t number)
{
	struct kp_groups *groups = pass->groups;
	uint64_t key[KP_MAX_COLUMNS + 1];
	size_t words = identify(groups, frame, key);
	if (pass->estimates) {
		kp_count_sketch_add(pass->sketch, hash_of(key, words), frame->value.hits);
		return true;
	}
	bool may_add = pass->may_add_rows &&
		       (!pass->sketch ||
			kp_count_sketch_bound(pass->sketch, hash_of(key, words)) >= pass->min_hits);
	uint64_t *entry = may_add ? kp_dense_map_insert(pass->index, key)
				  : kp_dense_map_find(pass->index, key);
	if (!entry)
		return !may_add;
	struct slot *slot = (struct slot *)&entry[words];
	if (!slot->group) {
		if (!kp_vec_push(&groups->frames, (struct kp_bin){ .key = frame->key }))
			return false;
		slot->group = groups->rows.count + groups->frames.count;
		pass->overflowed = groups->frames.count > pass->max_frames;
	}
	size_t row = slot->group - 1;
	if (slot->last != number)
		kp_sample_value_add(row < groups->rows.count
					    ? &groups->rows.items[row].inclusive
					    : &groups->frames.items[row - groups->rows.count].value,
				    frame->value);
	slot->last = number;
	return true;
}

static bool run_pass(struct pass *pass, const kp_bin_list *bins,
		     const struct kp_selection *selection)
{
	const struct kp_view *view = pass->groups->view;
	bool by_syscall = kp_grouping_has(&pass->groups->grouping, &kp_syscall_field);
	for (size_t i = 0; i < bins->count && !pass->overflowed; i++) {
		struct kp_bin frame = bins->items[i];
		const char *call = by_syscall ? kp_bin_syscall(view->profile, &frame) : NULL;
		do {
			/* A frame outside the call would count as being in no call. */
			if (call && kp_bin_syscall(view->profile, &frame) != call)
				break;
			if (kp_is_selected(view, selection, &frame) &&
			    !add_frame(pass, &frame, i + 1))
				return false;
		} while (kp_bin_to_caller(view->profile, &frame));
	}
	return true;
}

static void undo_pass(struct pass *pass)
{
	struct kp_dense_map *index = pass->index;
	pass->overflowed = false;
	pass->groups->frames.count = 0;
	index->count = pass->groups->rows.count;
	kp_dense_map_reindex(index, NULL);
	for (size_t i = 0; i < index->count; i++) {
		((struct slot *)((char *)kp_dense_map_at(index, i) + index->key_size))->last = 0;
		pass->groups->rows.items[i].inclusive = (struct kp_sample_value){ 0 };
	}
}

/* The room for rows with only inclusive hits. More bins than the default give more room. */
static size_t room_for_rows(const struct kp_groups *groups, const struct kp_dense_map *index)
{
	const struct kp_profile *profile = groups->view->profile;
	size_t memory = KP_MAX((size_t)kp_sub_sat(MEMORY_LIMIT, kp_profile_memory(profile)),
			       3 * profile->bins.count * sizeof(struct kp_bin));
	/* Such a row is first an entry in the index, and later a group that is being sorted. */
	size_t indexed = index->entry_size + 4 * sizeof *index->slots;
	size_t sorted = sizeof(struct kp_group) + 2 * sizeof(void *);
	size_t room = kp_sub_sat(memory, groups->rows.count * (sizeof(struct kp_group) + indexed)) /
		      (sizeof(struct kp_bin) + KP_MAX(indexed, sorted));
	return KP_MAX(room, (size_t)MIN_INCLUSIVE_ROWS);
}

/* Repeats a pass that overflowed, with a minimum of hits that rises until the rows fit. */
static bool add_largest_rows(struct pass *pass, const kp_bin_list *bins,
			     const struct kp_selection *selection)
{
	pass->sketch = calloc(1, sizeof *pass->sketch);
	pass->estimates = true;
	undo_pass(pass);
	if (!pass->sketch || !run_pass(pass, bins, selection))
		return false;
	pass->estimates = false;
	pass->min_hits = kp_count_sketch_threshold(pass->sketch, pass->max_frames / 2);
	for (;; pass->min_hits *= 2) {
		if (!run_pass(pass, bins, selection))
			return false;
		if (!pass->overflowed)
			break;
		undo_pass(pass);
		pass->may_add_rows = pass->min_hits <= UINT32_MAX;
	}
	return kp_profile_warn(
		pass->groups->view->limited,
		"To stay within the memory limit, the table leaves out the rows that have "
		"no hits of their own%s%s%s",
		pass->may_add_rows ? " and fewer than " : "",
		pass->may_add_rows ? kp_format_count((double)pass->min_hits).text : "",
		pass->may_add_rows ? " inclusive hits" : "");
}

static bool add_stacks(struct kp_groups *groups, struct kp_dense_map *index,
		       const kp_bin_list *bins, const struct kp_selection *selection)
{
	/* Grouping by caller is about the sampled sites, so outer frames add no groups. */
	KP_AUTO(pass_deinit)
	struct pass pass = { groups, index, SIZE_MAX,
			     .may_add_rows =
				     !kp_grouping_has(&groups->grouping, &kp_caller_field) };
	if (groups->view->limited)
		pass.max_frames = room_for_rows(groups, index);
	if (!run_pass(&pass, bins, selection) ||
	    (pass.overflowed && !add_largest_rows(&pass, bins, selection)))
		return false;

	kp_dense_map_deinit(index);
	KP_EACH(frame, &groups->frames) {
		if (frame->value.hits >= pass.min_hits &&
		    !kp_vec_push(&groups->rows,
				 (struct kp_group){ frame, .inclusive = frame->value }))
			return false;
	}
	return true;
}

static bool fill_groups(struct kp_groups *groups, const struct kp_selection *selection)
{
	const kp_bin_list *bins = selection->bins ?: &groups->view->profile->bins;
	KP_AUTO(kp_dense_map_deinit) struct kp_dense_map index = make_index(&groups->grouping);
	KP_EACH(bin, bins) {
		kp_bins_prefetch(groups->view->profile, bins, bin);
		if (kp_is_selected(groups->view, selection, bin) &&
		    !add_own_hits(groups, &index, bin))
			return false;
	}
	return !selection->inclusive || add_stacks(groups, &index, bins, selection);
}

static int compare_groups(const void *first, const void *second, void *context)
{
	const struct kp_groups *groups = context;
	const struct kp_group *a = first;
	const struct kp_group *b = second;
	int order = KP_COMPARE(b->percent, a->percent)
			    ?: KP_COMPARE(b->inclusive_percent, a->inclusive_percent);
	for (size_t i = 0; i < groups->grouping.count && !order; i++) {
		const struct kp_field *field = groups->grouping.fields[i];
		order = kp_cell_compare(field->cell(groups->view, a->bin),
					field->cell(groups->view, b->bin));
	}
	return order ?: KP_COMPARE(b->value.hits, a->value.hits);
}

int kp_groups_init(struct kp_groups *groups, const struct kp_view *view,
		   const struct kp_grouping *grouping, struct kp_selection selection,
		   struct kp_error *err)
{
	*groups = (struct kp_groups){ .view = view,
				      .grouping = *grouping,
				      .inclusive = selection.inclusive };
	if (!fill_groups(groups, &selection)) {
		kp_groups_deinit(groups);
		return kp_no_memory(err);
	}
	KP_EACH(group, &groups->rows) {
		uint64_t whole = view->totals[group->bin->key.event].weight;
		group->percent = kp_percent(group->value.weight, whole);
		group->inclusive_percent = kp_percent(group->inclusive.weight, whole);
	}
	if (!selection.unsorted)
		kp_vec_sort_with(&groups->rows, compare_groups, groups);
	return 0;
}

bool kp_groups_init_by(struct kp_groups *groups, const struct kp_view *view, const char *keys,
		       struct kp_selection selection)
{
	struct kp_grouping grouping = { 0 };
	struct kp_error ignored;
	*groups = (struct kp_groups){ .view = view };
	selection.one_event = true;
	return kp_grouping_add(&grouping, keys, &ignored) == 0 &&
	       kp_groups_init(groups, view, &grouping, selection, &ignored) == 0;
}

bool kp_groups_init_by_field(struct kp_groups *groups, const struct kp_view *view,
			     const struct kp_field *field, struct kp_selection selection)
{
	struct kp_error ignored;
	return kp_groups_init(groups, view, &(struct kp_grouping){ { field }, 1 }, selection,
			      &ignored) == 0;
}

void kp_groups_deinit(struct kp_groups *groups)
{
	kp_vec_deinit(&groups->rows);
	kp_vec_deinit(&groups->frames);
}

struct kp_limiter kp_limiter_make(const struct kp_view_options *options, size_t default_top)
{
	return (struct kp_limiter){ .top = options->top || options->min_hits ? options->top
									     : default_top,
				    .min_hits = options->min_hits };
}

bool kp_limiter_keeps(struct kp_limiter *limiter, uint8_t event, uint64_t hits)
{
	bool keeps = hits >= limiter->min_hits &&
		     (!limiter->top || limiter->kept_of[event] < limiter->top);
	limiter->kept_of[event] += keeps;
	return keeps;
}

static bool is_too_small(const struct kp_groups *groups, const struct kp_group *group,
			 size_t default_top)
{
	const struct kp_view *view = groups->view;
	bool is_exact = view->profile->events[group->bin->key.event].rate.period == 1;
	return default_top && !view->options->top && !view->options->min_hits && !is_exact &&
	       KP_MAX(group->value.hits, group->inclusive.hits) < KP_MIN_TRUSTED_HITS;
}

void kp_groups_limit(struct kp_groups *groups, size_t default_top)
{
	struct kp_limiter limiter = kp_limiter_make(groups->view->options, default_top);
	size_t kept = 0;
	KP_EACH(group, &groups->rows) {
		bool is_noise = kept && is_too_small(groups, group, default_top);
		if (!is_noise &&
		    kp_limiter_keeps(&limiter, group->bin->key.event, group->value.hits)) {
			groups->rows.items[kept++] = *group;
		} else {
			add_group(&groups->rest, group);
			groups->rest_count++;
		}
	}
	groups->rows.count = kept;
}

struct kp_group kp_groups_total(const struct kp_groups *groups)
{
	struct kp_group total = groups->rest;
	KP_EACH(group, &groups->rows)
		add_group(&total, group);
	return total;
}

static const struct kp_column leading_columns[] = { { "hits", KP_CELL_COUNT, false },
						    { "percent", KP_CELL_PERCENT, false } };

/* These follow the fields, where they apply. */
static const struct kp_column inclusive_columns[] = {
	{ "inclusive_hits", KP_CELL_COUNT, true }, { "inclusive_percent", KP_CELL_PERCENT, false }
};
static const struct kp_column bytes_column = { "bytes", KP_CELL_COUNT, false };

static struct kp_cell bytes_cell(const struct kp_groups *groups, const struct kp_group *group)
{
	return groups->view->profile->events[group->bin->key.event].kind == KP_EVENT_ALLOC
		       ? kp_number_cell(KP_CELL_COUNT, group->value.bytes)
		       : kp_empty_cell();
}

static struct kp_cell cell_at(const void *source, size_t row, size_t column)
{
	const struct kp_groups *groups = source;
	const struct kp_group *group = &groups->rows.items[row];
	if (column == HITS_COLUMN)
		return kp_number_cell(KP_CELL_COUNT, group->value.hits);
	if (column == PERCENT_COLUMN)
		return kp_percent_cell(group->percent);
	size_t field = column - FIRST_FIELD_COLUMN;
	if (field < groups->grouping.count)
		return groups->grouping.fields[field]->cell(groups->view, group->bin);
	if (!groups->inclusive || field > groups->grouping.count + 1)
		return bytes_cell(groups, group);
	if (field == groups->grouping.count)
		return kp_number_cell(KP_CELL_COUNT, group->inclusive.hits);
	return kp_percent_cell(group->inclusive_percent);
}

struct kp_rows kp_groups_rows(const struct kp_groups *groups)
{
	struct kp_rows rows = {
		.row_count = groups->rows.count,
		.source = groups,
		.cell = cell_at,
		.omitted = { groups->rest_count, groups->rest.value.hits, groups->rest.percent },
	};
	kp_rows_add_columns(&rows, leading_columns, FIRST_FIELD_COLUMN);
	for (size_t i = 0; i < groups->grouping.count; i++)
		rows.columns[rows.column_count++] = &groups->grouping.fields[i]->column;
	if (groups->inclusive)
		kp_rows_add_columns(&rows, inclusive_columns, KP_COUNT(inclusive_columns));
	if (kp_profile_has_kind(groups->view->profile, KP_EVENT_ALLOC))
		rows.columns[rows.column_count++] = &bytes_column;
	for (size_t i = 0; i < rows.column_count; i++)
		rows.is_remark[i] = rows.columns[i] == &kp_aliases_field.column ||
				    rows.columns[i] == &kp_clue_field.column;
	return rows;
}
