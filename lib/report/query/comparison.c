#include "report/query/comparison.h"

#include <math.h>

#include "base/file.h"
#include "base/macros.h"
#include "report/query/significance.h"

/* Matches the groups of one side to the rows of the comparison. */
struct matcher {
	struct kp_comparison *comparison;
	struct kp_strings *strings;
	struct kp_dense_map index; /* key: the event, and a word per field; value: row index + 1 */
	enum kp_side side;
	const struct kp_view *view; /* of that side */
	KP_VEC(bool) rebuilt;       /* for each of the side's modules */
	bool out_of_memory;
};

static void matcher_deinit(struct matcher *matcher)
{
	kp_strings_destroy(matcher->strings);
	kp_dense_map_deinit(&matcher->index);
	kp_vec_deinit(&matcher->rebuilt);
}

static bool is_rebuilt(const struct matcher *matcher, const struct kp_bin *bin)
{
	uint32_t module = kp_bin_site(matcher->view->profile, bin)->module;
	return module < matcher->rebuilt.count && matcher->rebuilt.items[module];
}

static bool is_unnamed(const struct matcher *matcher, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(matcher->view->profile, bin);
	return function && !kp_function_is_named(function);
}

static uint64_t key_word(struct matcher *matcher, struct kp_cell cell)
{
	if (cell.type != KP_CELL_TEXT)
		return cell.type == KP_CELL_EMPTY ? UINT64_MAX : cell.number;
	const char *pooled = kp_intern(matcher->strings, cell.text);
	matcher->out_of_memory |= !pooled;
	return (uintptr_t)pooled;
}

/* An unnamed function's key includes the build id, since two builds may share a module name. */
static uint64_t match_function(struct matcher *matcher, const struct kp_bin *bin,
			       struct kp_cell *cell)
{
	if (!is_unnamed(matcher, bin))
		return key_word(matcher, *cell);
	if (is_rebuilt(matcher, bin)) {
		matcher->comparison->lumped = true;
		*cell = kp_text_cell(KP_UNNAMED);
		return key_word(matcher, *cell);
	}
	const struct kp_build_id *id = &kp_bin_module(matcher->view->profile, bin)->build_id;
	const char *word =
		kp_internf(matcher->strings, "%s %s", cell->text, kp_build_id_format(id).hex);
	matcher->out_of_memory |= !word;
	return (uintptr_t)word;
}

/* Returns the field's word in the key, and changes *cell to what the row should show. */
static uint64_t match(struct matcher *matcher, enum kp_match how, const struct kp_bin *bin,
		      struct kp_cell *cell)
{
	struct kp_bin caller = *bin;
	switch (how) {
	case KP_MATCH_IGNORE:
		return 0;
	case KP_MATCH_BOUNDS:
		if (is_rebuilt(matcher, bin) && is_unnamed(matcher, bin))
			*cell = kp_empty_cell();
		return 0;
	case KP_MATCH_FUNCTION:
		return match_function(matcher, bin, cell);
	case KP_MATCH_CALLER:
		return kp_view_to_caller(matcher->view, &caller)
			       ? match_function(matcher, &caller, cell)
			       : key_word(matcher, *cell);
	case KP_MATCH_ADDRESS:
		if (is_rebuilt(matcher, bin))
			*cell = kp_empty_cell();
		return key_word(matcher, *cell);
	case KP_MATCH_BASE_NAME:
		return key_word(matcher, cell->type == KP_CELL_TEXT
						 ? kp_text_cell(kp_base_name(cell->text))
						 : *cell);
	default:
		return key_word(matcher, *cell);
	}
}

/* The new side is added first. A row shows the cells of its new groups, or else of its old groups.
 * A cell on which those groups disagree is left empty. */
static bool add_row(struct matcher *matcher, const struct kp_group *group, const uint8_t *events)
{
	struct kp_comparison *comparison = matcher->comparison;
	const struct kp_field *const *field = comparison->grouping.fields;
	size_t fields = comparison->grouping.count;
	uint64_t key[KP_MAX_COLUMNS + 1] = { events[KP_SIDE_NEW] };
	struct kp_cell cells[KP_MAX_COLUMNS];
	for (size_t i = 0; i < fields; i++) {
		cells[i] = field[i]->cell(matcher->view, group->bin);
		key[i + 1] = match(matcher, field[i]->match, group->bin, &cells[i]);
	}
	uint64_t *entry = kp_dense_map_insert(&matcher->index, key);
	if (!entry || matcher->out_of_memory)
		return false;
	if (!entry[fields + 1]) {
		struct kp_change added = { .events = { events[0], events[1] },
					   .first_cell = comparison->cells.count };
		bool ok = kp_vec_push(&comparison->rows, added);
		for (size_t i = 0; i < fields; i++)
			ok = ok && kp_vec_push(&comparison->cells, cells[i]);
		if (!ok)
			return false;
		entry[fields + 1] = comparison->rows.count;
	}

	struct kp_change *change = &comparison->rows.items[entry[fields + 1] - 1];
	bool is_shown = matcher->side == KP_SIDE_NEW || !change->value[KP_SIDE_NEW].hits;
	for (size_t i = 0; is_shown && i < fields; i++) {
		struct kp_cell *shown = &comparison->cells.items[change->first_cell + i];
		if (field[i]->match != KP_MATCH_BASE_NAME && kp_cell_compare(*shown, cells[i]))
			*shown = kp_empty_cell();
	}
	change->percent[matcher->side] += group->percent;
	kp_sample_value_add(&change->value[matcher->side], group->value);
	return true;
}

static int add_side(struct matcher *matcher, enum kp_side side, struct kp_error *err)
{
	const struct kp_view *view = matcher->view = matcher->comparison->views[side];
	const struct kp_profile *other = matcher->comparison->views[!side]->profile;
	matcher->side = side;
	matcher->rebuilt.count = 0;
	KP_EACH(module, &view->profile->catalog.modules) {
		if (!kp_vec_push(&matcher->rebuilt, kp_was_rebuilt(module, other)))
			return kp_no_memory(err);
	}
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	if (kp_groups_init(&groups, view, &matcher->comparison->grouping,
			   (struct kp_selection){ .test = kp_is_zoomed }, err))
		return -1;
	KP_EACH(group, &groups.rows) {
		uint8_t events[KP_SIDE_COUNT];
		events[side] = group->bin->key.event;
		if (kp_find_event(other, view->profile->events[events[side]].name,
				  &events[!side]) &&
		    !add_row(matcher, group, events))
			return kp_no_memory(err);
	}
	return 0;
}

static int by_change(const void *first, const void *second, void *context)
{
	const struct kp_comparison *comparison = context;
	const struct kp_change *a = first;
	const struct kp_change *b = second;
	/* Shares are printed to three places, so changes that print alike are a tie. */
	int order = KP_COMPARE(lround(1000 * fabs(kp_change_delta(b))),
			       lround(1000 * fabs(kp_change_delta(a))))
			    ?: KP_COMPARE(b->percent[KP_SIDE_NEW], a->percent[KP_SIDE_NEW]);
	for (size_t i = 0; i < comparison->grouping.count && !order; i++)
		order = kp_cell_compare(kp_change_cell(comparison, a, i),
					kp_change_cell(comparison, b, i));
	return order;
}

static void mark_significant(struct kp_comparison *comparison)
{
	comparison->compared = comparison->rows.count;
	KP_EACH(change, &comparison->rows) {
		struct kp_proportion shares[KP_SIDE_COUNT];
		for (int side = 0; side < KP_SIDE_COUNT; side++)
			shares[side] = (struct kp_proportion){
				change->percent[side],
				comparison->views[side]->totals[change->events[side]].hits
			};
		change->significant = kp_exceeds_noise(shares[0], shares[1], comparison->compared);
		comparison->significant += change->significant;
	}
	kp_vec_sort_with(&comparison->rows, by_change, comparison);
}

int kp_comparison_init(struct kp_comparison *comparison, const struct kp_view *old,
		       const struct kp_view *new, const struct kp_grouping *grouping,
		       struct kp_error *err)
{
	*comparison = (struct kp_comparison){ .views = { [KP_SIDE_NEW] = new, [KP_SIDE_OLD] = old },
					      .grouping = *grouping };
	size_t events = kp_count_common_events(old->profile, new->profile, err);
	if (!events ||
	    (!grouping->count && kp_grouping_add(&comparison->grouping, "function", err)) ||
	    (events > 1 && kp_grouping_add(&comparison->grouping, "event", err)))
		return -1;

	size_t key_size = (comparison->grouping.count + 1) * sizeof(uint64_t);
	KP_AUTO(matcher_deinit)
	struct matcher matcher = { .comparison = comparison,
				   .strings = kp_strings_create(),
				   .index = kp_dense_map_make(key_size,
							      key_size + sizeof(uint64_t)) };
	if (!matcher.strings)
		return kp_no_memory(err);
	if (add_side(&matcher, KP_SIDE_NEW, err) || add_side(&matcher, KP_SIDE_OLD, err))
		return -1;
	mark_significant(comparison);
	return 0;
}

void kp_comparison_deinit(struct kp_comparison *comparison)
{
	kp_vec_deinit(&comparison->rows);
	kp_vec_deinit(&comparison->cells);
}

const struct kp_change *kp_comparison_worst(const struct kp_comparison *comparison)
{
	KP_EACH(change, &comparison->rows) {
		if (change->significant && kp_change_delta(change) > 0)
			return change;
	}
	return NULL;
}

void kp_comparison_limit(struct kp_comparison *comparison, size_t default_top)
{
	struct kp_limiter limiter =
		kp_limiter_make(comparison->views[KP_SIDE_NEW]->options, default_top);
	size_t kept = 0;
	KP_EACH(change, &comparison->rows) {
		if (kp_limiter_keeps(&limiter, change->events[KP_SIDE_NEW],
				     KP_MAX(change->value[0].hits, change->value[1].hits)))
			comparison->rows.items[kept++] = *change;
	}
	comparison->rows.count = kept;
}
