#include "report/query/comparison.h"

#include <math.h>

#include "base/containers/hash.h"
#include "base/file.h"
#include "base/macros.h"
#include "report/output/writer.h"
#include "report/query/significance.h"

_Static_assert(KP_MAX_COLUMNS <= 64, "a row has a bit for each field");

enum {
	BINS_AT_ONCE = 1 << 16 /* limits the memory for groups */
};

/* Matches the groups of both sides to the rows of the comparison. */
struct matcher {
	struct kp_comparison *comparison;
	/* The hash of each row's key, in the order of the rows. After a collision, the next number.
	 */
	struct kp_dense_map index;
	KP_VEC(bool) rebuilt[KP_SIDE_COUNT]; /* for each of the side's modules */
};

/* What a bin shows in one field, and what it is matched by. */
struct match {
	struct kp_cell shown, key;
	/* Of an unnamed function, since two builds may share a module name; otherwise NULL. */
	const struct kp_build_id *build;
	bool lumped;
};

static void matcher_deinit(struct matcher *matcher)
{
	kp_dense_map_deinit(&matcher->index);
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
		kp_vec_deinit(&matcher->rebuilt[side]);
}

static bool is_rebuilt(const struct matcher *matcher, enum kp_side side, const struct kp_bin *bin)
{
	uint32_t module = kp_bin_site(matcher->comparison->views[side]->profile, bin)->module;
	return module < matcher->rebuilt[side].count && matcher->rebuilt[side].items[module];
}

static bool is_unnamed(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	return function && !kp_function_is_named(function);
}

/* Releases may choose different names among the aliases of one function. */
static struct kp_cell least_name(const struct kp_function *function, struct kp_cell name)
{
	for (uint32_t i = 0; function->aliases && i < function->aliases->count; i++) {
		if (strcmp(function->aliases->names[i], name.text) < 0)
			name = kp_text_cell(function->aliases->names[i]);
	}
	return name;
}

static struct match match_function(const struct matcher *matcher, enum kp_side side,
				   const struct kp_bin *bin, struct kp_cell cell)
{
	const struct kp_view *view = matcher->comparison->views[side];
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	if (function && function->named_by == KP_NAME_KALLSYMS && !is_rebuilt(matcher, side, bin))
		return (struct match){ cell, .key = least_name(function, cell) };
	if (!is_unnamed(view, bin))
		return (struct match){ cell, .key = cell };
	if (is_rebuilt(matcher, side, bin))
		return (struct match){ kp_text_cell(KP_UNNAMED), kp_text_cell(KP_UNNAMED),
				       .lumped = true };
	return (struct match){ cell, cell, .build = &kp_bin_module(view->profile, bin)->build_id };
}

static struct match match_field(const struct matcher *matcher, enum kp_side side,
				const struct kp_bin *bin, const struct kp_field *field)
{
	const struct kp_view *view = matcher->comparison->views[side];
	struct kp_cell cell = field->cell(view, bin);
	struct kp_bin caller;
	switch (field->match) {
	case KP_MATCH_IGNORE:
		return (struct match){ .shown = cell };
	case KP_MATCH_BOUNDS:
		return (struct match){ .shown = is_rebuilt(matcher, side, bin) &&
								is_unnamed(view, bin)
							? kp_empty_cell()
							: cell };
	case KP_MATCH_FUNCTION:
		return match_function(matcher, side, bin, cell);
	case KP_MATCH_CALLER:
		caller = *bin;
		if (kp_view_to_caller(view, &caller))
			return match_function(matcher, side, &caller, cell);
		break;
	case KP_MATCH_ADDRESS:
		cell = is_rebuilt(matcher, side, bin) ? kp_empty_cell() : cell;
		break;
	case KP_MATCH_BASE_NAME:
		if (cell.type == KP_CELL_TEXT)
			return (struct match){ cell, .key = kp_text_cell(kp_base_name(cell.text)) };
		break;
	default:
		break;
	}
	return (struct match){ cell, .key = cell };
}

static uint64_t mix_key(uint64_t hash, struct kp_cell key)
{
	if (key.type != KP_CELL_TEXT)
		return kp_hash_mix(hash, key.type == KP_CELL_EMPTY ? UINT64_MAX : key.number);
	for (size_t at = 0, length = strlen(key.text); at < length; at += sizeof(uint64_t)) {
		uint64_t word = 0;
		memcpy(&word, key.text + at, KP_MIN(length - at, sizeof word));
		hash = kp_hash_mix(hash, word);
	}
	return hash;
}

static const struct kp_bin *bin_of(const struct kp_comparison *comparison,
				   const struct kp_change *change)
{
	return &comparison->views[change->side]->profile->bins.items[change->bin];
}

struct kp_cell kp_change_cell(const struct kp_comparison *comparison,
			      const struct kp_change *change, size_t field)
{
	if (change->empty_cells >> field & 1)
		return kp_empty_cell();
	if (change->unnamed_cells >> field & 1)
		return kp_text_cell(KP_UNNAMED);
	return comparison->grouping.fields[field]->cell(comparison->views[change->side],
							bin_of(comparison, change));
}

/* True if the row has the keys of `matches`. Sets a bit in *differing for each field in which the
 * row shows something else. */
static bool is_row_of(const struct matcher *matcher, const struct kp_change *change,
		      const struct match *matches, size_t count, uint64_t *differing)
{
	const struct kp_grouping *grouping = &matcher->comparison->grouping;
	*differing = 0;
	for (size_t i = 0; i < count; i++) {
		struct match own =
			match_field(matcher, change->side, bin_of(matcher->comparison, change),
				    grouping->fields[i]);
		if (kp_cell_compare(own.key, matches[i].key) || !own.build != !matches[i].build ||
		    (own.build && matches[i].build &&
		     !kp_build_id_equal(own.build, matches[i].build)))
			return false;
		if (grouping->fields[i]->match != KP_MATCH_BASE_NAME &&
		    kp_cell_compare(own.shown, matches[i].shown))
			*differing |= UINT64_C(1) << i;
	}
	return true;
}

/* The new side is added first. A row shows the cells of its new groups, or else of its old groups.
 * A cell on which those groups disagree is left empty. */
static bool add_group(struct matcher *matcher, const struct kp_group *group, struct kp_change added)
{
	struct kp_comparison *comparison = matcher->comparison;
	enum kp_side side = added.side;
	struct match matches[KP_MAX_COLUMNS];
	uint64_t hash = added.events[KP_SIDE_NEW];
	size_t count = comparison->grouping.count;
	for (size_t i = 0; i < count; i++) {
		matches[i] = match_field(matcher, side, group->bin, comparison->grouping.fields[i]);
		hash = mix_key(kp_hash_mix(hash, 1), matches[i].key);
		added.empty_cells |= (uint64_t)(matches[i].shown.type == KP_CELL_EMPTY) << i;
		added.unnamed_cells |= (uint64_t)matches[i].lumped << i;
	}
	comparison->lumped |= added.unnamed_cells != 0;

	for (;; hash++) {
		const uint64_t *entry = kp_dense_map_insert(&matcher->index, &hash);
		if (!entry)
			return false;
		size_t row = (size_t)(entry - (uint64_t *)matcher->index.entries);
		bool is_new = row == comparison->rows.count;
		if (is_new && !kp_vec_push(&comparison->rows, added))
			return false;
		struct kp_change *change = &comparison->rows.items[row];
		uint64_t differing = 0;
		if (!is_new && (change->events[KP_SIDE_NEW] != added.events[KP_SIDE_NEW] ||
				!is_row_of(matcher, change, matches, count, &differing)))
			continue;
		if (side == KP_SIDE_NEW || !change->hits[KP_SIDE_NEW])
			change->empty_cells |= differing;
		change->hits[side] += group->value.hits;
		change->weight[side] += group->value.weight;
		return true;
	}
}

static int heaviest_first(const void *first, const void *second)
{
	const struct kp_group *a = first;
	const struct kp_group *b = second;
	return KP_COMPARE(b->value.weight, a->value.weight) ?: KP_COMPARE(a->bin, b->bin);
}

static int add_bins(struct matcher *matcher, enum kp_side side, const kp_bin_list *bins,
		    struct kp_error *err)
{
	const struct kp_view *view = matcher->comparison->views[side];
	const struct kp_profile *other = matcher->comparison->views[!side]->profile;
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	struct kp_selection selection = { kp_is_zoomed, .bins = bins, .unsorted = true };
	if (kp_groups_init(&groups, view, &matcher->comparison->grouping, selection, err))
		return -1;
	/* If a row's groups differ in a path or in aliases, the row shows those of the first. */
	kp_vec_sort(&groups.rows, heaviest_first);
	KP_EACH(group, &groups.rows) {
		struct kp_change added = { .bin = (uint32_t)(group->bin -
							     view->profile->bins.items),
					   .side = (uint8_t)side };
		added.events[side] = group->bin->key.event;
		if (kp_find_event(other, view->profile->events[added.events[side]].name,
				  &added.events[!side]) &&
		    !add_group(matcher, group, added))
			return kp_no_memory(err);
	}
	return 0;
}

static int add_side(struct matcher *matcher, enum kp_side side, struct kp_error *err)
{
	const struct kp_profile *profile = matcher->comparison->views[side]->profile;
	const struct kp_profile *other = matcher->comparison->views[!side]->profile;
	KP_EACH(module, &profile->catalog.modules) {
		if (!kp_vec_push(&matcher->rebuilt[side], kp_was_rebuilt(module, other)))
			return kp_no_memory(err);
	}
	for (size_t first = 0; first < profile->bins.count; first += BINS_AT_ONCE) {
		kp_bin_list bins = { profile->bins.items + first,
				     KP_MIN(profile->bins.count - first, (size_t)BINS_AT_ONCE), 0 };
		if (add_bins(matcher, side, &bins, err))
			return -1;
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
		for (int side = 0; side < KP_SIDE_COUNT; side++) {
			struct kp_sample_value whole =
				comparison->views[side]->totals[change->events[side]];
			change->percent[side] = kp_percent(change->weight[side], whole.weight);
			shares[side] = (struct kp_proportion){ change->percent[side], whole.hits };
		}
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

	KP_AUTO(matcher_deinit)
	struct matcher matcher = { .comparison = comparison,
				   .index = kp_dense_map_make(sizeof(uint64_t), sizeof(uint64_t)) };
	if (add_side(&matcher, KP_SIDE_NEW, err) || add_side(&matcher, KP_SIDE_OLD, err))
		return -1;
	kp_dense_map_deinit(&matcher.index);
	mark_significant(comparison);
	return 0;
}

void kp_comparison_deinit(struct kp_comparison *comparison)
{
	kp_vec_deinit(&comparison->rows);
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
				     KP_MAX(change->hits[0], change->hits[1])))
			comparison->rows.items[kept++] = *change;
	}
	comparison->rows.count = kept;
}
