#include "report/query/group_by.h"

#include "base/macros.h"
#include "report/output/writer.h"

enum {
	HITS_COLUMN,
	PERCENT_COLUMN,
	FIRST_FIELD_COLUMN
};

static void add_row(struct kp_group *sum, const struct kp_group *part)
{
	kp_sample_value_add(&sum->value, part->value);
	sum->kernel_weight += part->kernel_weight;
	sum->percent += part->percent;
}

/* Returns the number of words: the event, and then each field's identity. */
static size_t identify(const struct kp_groups *table, const struct kp_bin *bin, uint64_t *key)
{
	size_t words = 0;
	key[words++] = bin->key.event;
	for (size_t i = 0; i < table->grouping.count; i++) {
		const struct kp_field *field = table->grouping.fields[i];
		if (field->identity)
			key[words++] = field->identity(table->view, bin);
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

static bool is_selected(const struct kp_view *view, const struct kp_selection *selection,
			const struct kp_bin *bin)
{
	return kp_view_has_bin(view, bin) &&
	       (!selection->one_event || bin->key.event == selection->event) &&
	       (!selection->test || selection->test(view, bin, selection->context));
}

/* For each key, what follows it in its record. */
struct slot {
	uint64_t row;  /* plus one; 0 if it has none */
	uint64_t last; /* the number of the bin that was last added to its inclusive hits */
};

static struct slot *find_slot(const struct kp_groups *table, struct kp_dense_map *index,
			      const struct kp_bin *bin)
{
	uint64_t key[KP_MAX_COLUMNS + 1];
	size_t words = identify(table, bin, key);
	if (!index->key_size)
		*index = kp_dense_map_make(words * sizeof *key,
					   words * sizeof *key + sizeof(struct slot));
	uint64_t *record = kp_dense_map_insert(index, key);
	return record ? (struct slot *)&record[words] : NULL;
}

static bool add_own_hits(struct kp_groups *table, struct kp_dense_map *index,
			 const struct kp_bin *bin)
{
	struct slot *slot = find_slot(table, index, bin);
	if (!slot || (!slot->row && !kp_vec_push(&table->rows, (struct kp_group){ .bin = bin })))
		return false;
	slot->row = slot->row ?: table->rows.count;
	bool in_kernel = kp_context_is_kernel_mode(bin->key.context);
	add_row(&table->rows.items[slot->row - 1],
		&(struct kp_group){ .value = bin->value,
				    .kernel_weight = in_kernel ? bin->value.weight : 0 });
	return true;
}

/* `number` tells the bins apart, so that a function that recurses counts each hit once. */
static bool add_frame(struct kp_groups *table, struct kp_dense_map *index,
		      const struct kp_bin *frame, uint64_t number, bool may_add_row)
{
	struct slot *slot = find_slot(table, index, frame);
	if (!slot)
		return false;
	if (!slot->row && may_add_row) {
		if (!kp_vec_push(&table->frames, *frame) ||
		    !kp_vec_push(&table->rows, (struct kp_group){ 0 }))
			return false;
		slot->row = table->rows.count;
	}
	if (slot->row && slot->last != number)
		kp_sample_value_add(&table->rows.items[slot->row - 1].inclusive, frame->value);
	slot->last = number;
	return true;
}

static bool add_stacks(struct kp_groups *table, struct kp_dense_map *index, const kp_bin_list *bins,
		       const struct kp_selection *selection)
{
	/* Whoever asks for callers asks about the hits themselves. */
	bool may_add_rows = !kp_grouping_has(&table->grouping, &kp_caller_field);
	size_t first_added = table->rows.count;
	for (size_t i = 0; i < bins->count; i++) {
		struct kp_bin frame = bins->items[i];
		do {
			if (is_selected(table->view, selection, &frame) &&
			    !add_frame(table, index, &frame, i + 1, may_add_rows))
				return false;
		} while (kp_bin_to_caller(table->view->profile, &frame));
	}
	for (size_t i = 0; i < table->frames.count; i++)
		table->rows.items[first_added + i].bin = &table->frames.items[i];
	return true;
}

static bool group(struct kp_groups *table, const struct kp_selection *selection)
{
	const kp_bin_list *bins = selection->bins ?: &table->view->profile->bins;
	KP_AUTO(kp_dense_map_deinit) struct kp_dense_map index = { 0 };
	KP_EACH(bin, bins) {
		kp_bins_look_ahead(table->view->profile, bins, bin);
		if (is_selected(table->view, selection, bin) && !add_own_hits(table, &index, bin))
			return false;
	}
	return !selection->inclusive || add_stacks(table, &index, bins, selection);
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct kp_groups *table = context;
	const struct kp_group *a = first;
	const struct kp_group *b = second;
	int order = KP_COMPARE(b->percent, a->percent)
			    ?: KP_COMPARE(b->inclusive_percent, a->inclusive_percent);
	for (size_t i = 0; i < table->grouping.count && !order; i++) {
		const struct kp_field *field = table->grouping.fields[i];
		order = kp_cell_compare(field->cell(table->view, a->bin),
					field->cell(table->view, b->bin));
	}
	return order ?: KP_COMPARE(b->value.hits, a->value.hits);
}

int kp_groups_init(struct kp_groups *table, const struct kp_view *view,
		   const struct kp_grouping *grouping, struct kp_selection selection,
		   struct kp_error *err)
{
	*table = (struct kp_groups){ .view = view,
				     .grouping = *grouping,
				     .inclusive = selection.inclusive };
	if (!group(table, &selection)) {
		kp_groups_deinit(table);
		return kp_no_memory(err);
	}
	KP_EACH(row, &table->rows) {
		uint64_t whole = view->totals[row->bin->key.event].weight;
		row->percent = kp_percent(row->value.weight, whole);
		row->inclusive_percent = kp_percent(row->inclusive.weight, whole);
	}
	kp_vec_sort_with(&table->rows, compare_rows, table);
	return 0;
}

bool kp_groups_init_by(struct kp_groups *table, const struct kp_view *view, const char *keys,
		       struct kp_selection selection)
{
	struct kp_grouping grouping = { 0 };
	struct kp_error ignored;
	*table = (struct kp_groups){ .view = view };
	selection.one_event = true;
	return kp_grouping_add(&grouping, keys, &ignored) == 0 &&
	       kp_groups_init(table, view, &grouping, selection, &ignored) == 0;
}

void kp_groups_deinit(struct kp_groups *table)
{
	kp_vec_deinit(&table->rows);
	kp_vec_deinit(&table->frames);
}

struct kp_limiter kp_limiter_make(const struct kp_view_options *options, size_t usual)
{
	return (struct kp_limiter){ .top = options->top || options->min_hits ? options->top : usual,
				    .min_hits = options->min_hits };
}

bool kp_limiter_keeps(struct kp_limiter *cutter, uint8_t event, uint64_t hits)
{
	bool keeps =
		hits >= cutter->min_hits && (!cutter->top || cutter->kept_of[event] < cutter->top);
	cutter->kept_of[event] += keeps;
	return keeps;
}

void kp_groups_limit(struct kp_groups *table, size_t usual)
{
	struct kp_limiter cutter = kp_limiter_make(table->view->options, usual);
	size_t kept = 0;
	KP_EACH(row, &table->rows) {
		if (kp_limiter_keeps(&cutter, row->bin->key.event, row->value.hits)) {
			table->rows.items[kept++] = *row;
		} else {
			add_row(&table->rest, row);
			table->rest_count++;
		}
	}
	table->rows.count = kept;
}

struct kp_group kp_groups_total(const struct kp_groups *table)
{
	struct kp_group total = table->rest;
	KP_EACH(row, &table->rows)
		add_row(&total, row);
	return total;
}

static const struct kp_column leading_columns[] = { { "hits", KP_CELL_COUNT, false },
						    { "percent", KP_CELL_PERCENT, false } };

/* These follow the fields, where they apply. */
static const struct kp_column inclusive_columns[] = {
	{ "inclusive_hits", KP_CELL_COUNT, true }, { "inclusive_percent", KP_CELL_PERCENT, false }
};
static const struct kp_column bytes_column = { "bytes", KP_CELL_COUNT, false };

static struct kp_cell bytes_cell(const struct kp_groups *table, const struct kp_group *row)
{
	return table->view->profile->events[row->bin->key.event].kind == KP_EVENT_ALLOC
		       ? kp_number_cell(KP_CELL_COUNT, row->value.bytes)
		       : kp_empty_cell();
}

static struct kp_cell cell_at(const void *source, size_t row_index, size_t column)
{
	const struct kp_groups *table = source;
	const struct kp_group *row = &table->rows.items[row_index];
	if (column == HITS_COLUMN)
		return kp_number_cell(KP_CELL_COUNT, row->value.hits);
	if (column == PERCENT_COLUMN)
		return kp_percent_cell(row->percent);
	size_t field = column - FIRST_FIELD_COLUMN;
	if (field < table->grouping.count)
		return table->grouping.fields[field]->cell(table->view, row->bin);
	if (!table->inclusive || field > table->grouping.count + 1)
		return bytes_cell(table, row);
	if (field == table->grouping.count)
		return kp_number_cell(KP_CELL_COUNT, row->inclusive.hits);
	return kp_percent_cell(row->inclusive_percent);
}

struct kp_rows kp_groups_rows(const struct kp_groups *table)
{
	struct kp_rows sheet = {
		.row_count = table->rows.count,
		.source = table,
		.cell = cell_at,
		.omitted = { table->rest_count, table->rest.value.hits, table->rest.percent },
	};
	kp_rows_add_columns(&sheet, leading_columns, FIRST_FIELD_COLUMN);
	for (size_t i = 0; i < table->grouping.count; i++)
		sheet.columns[sheet.column_count++] = &table->grouping.fields[i]->column;
	if (table->inclusive)
		kp_rows_add_columns(&sheet, inclusive_columns, KP_COUNT(inclusive_columns));
	if (kp_profile_has_kind(table->view->profile, KP_EVENT_ALLOC))
		sheet.columns[sheet.column_count++] = &bytes_column;
	return sheet;
}
