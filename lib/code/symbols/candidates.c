#include "code/symbols/candidates.h"

#include "base/macros.h"

enum {
	MAX_SIZES = 8 /* of the symbols at one address that list each other; bounds the memory */
};

void kp_candidates_deinit(struct kp_candidates *candidates)
{
	KP_EACH(block, &candidates->storage)
		free(*block);
	kp_vec_deinit(&candidates->storage);
	kp_vec_deinit(&candidates->list);
}

void *kp_candidates_allocate(struct kp_candidates *candidates, size_t size)
{
	KP_AUTO_FREE void *block = malloc(size ?: 1);
	return block && kp_vec_push(&candidates->storage, block) ? KP_TAKE(block) : NULL;
}

/* A label with a dot, such as checksum.end, is the least likely to name the code after it. */
static int label_rank(const struct kp_function *function)
{
	return function->bounded_by != KP_BOUNDS_LABEL          ? 0
	       : function->name && !strchr(function->name, '.') ? 1
								: 2;
}

int kp_compare_aliases(const struct kp_candidate *a, const struct kp_candidate *b)
{
	const char *x = a->function.name ?: "";
	const char *y = b->function.name ?: "";
	const int orders[] = {
		KP_COMPARE(!*x, !*y),
		KP_COMPARE(a->binding, b->binding),
		KP_COMPARE(label_rank(&a->function), label_rank(&b->function)),
		KP_COMPARE(strspn(x, "_"), strspn(y, "_")),
		KP_COMPARE(strlen(x), strlen(y)),
		strcmp(x, y),
	};
	for (size_t i = 0; i < KP_COUNT(orders); i++) {
		if (orders[i])
			return orders[i];
	}
	return KP_COMPARE(kp_function_origin(&a->function), kp_function_origin(&b->function));
}

bool kp_candidates_evidence(const struct kp_candidates *candidates,
			    struct kp_alias_evidence *evidence)
{
	evidence->naming = candidates->naming;
	evidence->traits = kp_idmap_create(sizeof(struct kp_symbol_traits));
	if (!evidence->traits)
		return false;
	KP_EACH(candidate, &candidates->list) {
		if (!candidate->traits.is_weak && !candidate->traits.is_old_version)
			continue;
		struct kp_symbol_traits *traits =
			kp_idmap_insert(evidence->traits, (uintptr_t)candidate->function.name);
		if (!traits)
			return false;
		*traits = candidate->traits;
	}
	return true;
}

/* By start; then outer before inner; then the preferred alias first. */
static int compare_candidates(const void *first, const void *second)
{
	const struct kp_candidate *a = first;
	const struct kp_candidate *b = second;
	if (a->function.start != b->function.start)
		return KP_COMPARE(a->function.start, b->function.start);
	return KP_COMPARE(b->function.end, a->function.end) ?: kp_compare_aliases(a, b);
}

/* A sweep over the sorted candidates. `open` is a stack of those that cover the current address. */
struct sweep {
	kp_functions open;
	uint64_t done; /* addresses below this have been assigned */
	kp_functions *out;
};

static bool advance(struct sweep *sweep, uint64_t to)
{
	while (sweep->open.count && sweep->done < to) {
		struct kp_function part = *kp_vec_last(&sweep->open);
		if (part.end <= to)
			sweep->open.count--;
		part.start = sweep->done;
		part.end = KP_MIN(part.end, to);
		if (part.start >= part.end)
			continue;
		if (!kp_vec_push(sweep->out, part))
			return false;
		sweep->done = part.end;
	}
	sweep->done = to;
	return true;
}

/* The three kinds of candidate, each sorted. */
struct layers {
	kp_candidate_list named, fdes, unsized;
};

static void layers_deinit(struct layers *layers)
{
	kp_vec_deinit(&layers->named);
	kp_vec_deinit(&layers->fdes);
	kp_vec_deinit(&layers->unsized);
}

/* Drops candidates that start outside the code, and clips candidates that run past its end. */
static bool separate(struct kp_candidates *candidates, const kp_ranges *code, struct layers *layers)
{
	KP_EACH(candidate, &candidates->list) {
		struct kp_function *function = &candidate->function;
		const struct kp_range *range = kp_ranges_find(code, function->start);
		if (!range)
			continue;
		function->end = KP_MAX(function->start, KP_MIN(function->end, range->end));
		kp_candidate_list *layer = function->end == function->start ? &layers->unsized
					   : function->name                 ? &layers->named
									    : &layers->fdes;
		if (!kp_vec_push(layer, *candidate))
			return false;
	}
	kp_vec_deinit(&candidates->list);
	kp_vec_sort_on(&layers->named, function.start, compare_candidates);
	kp_vec_sort_on(&layers->fdes, function.start, compare_candidates);
	kp_vec_sort_on(&layers->unsized, function.start, compare_candidates);
	return true;
}

/* A linker may have its own symbol for a PLT stub, which is no other function. Nor is a label. */
static bool is_alias(const struct kp_function *function, const struct kp_candidate *other)
{
	return other->function.name && other->function.named_by != KP_NAME_PLT &&
	       other->function.bounded_by != KP_BOUNDS_LABEL &&
	       strcmp(function->name, other->function.name) != 0;
}

/* `group` has the candidates that start where the function does, and cover at least as much. */
static bool set_aliases(struct kp_candidates *storage, struct kp_function *function,
			kp_candidate_list group)
{
	if (!function->name || function->named_by == KP_NAME_PLT)
		return true;
	size_t count = 0;
	KP_EACH(other, &group)
		count += count < KP_MAX_ALIASES && is_alias(function, other);
	if (!count)
		return true;
	struct kp_aliases *aliases = kp_candidates_allocate(storage, kp_aliases_size(count));
	if (!aliases)
		return false;
	*aliases = (struct kp_aliases){ 0 };
	KP_EACH(other, &group) {
		if (aliases->count < count && is_alias(function, other))
			aliases->names[aliases->count++] = other->function.name;
	}
	function->aliases = aliases;
	return true;
}

/* Of the sorted candidates that have the same range, keeps the first, with the other names as its
 * aliases. A longer symbol with the same start is an alias too. */
static bool fold_aliases(struct kp_candidates *storage, kp_candidate_list *list)
{
	struct kp_candidate *items = list->items;
	for (size_t first = 0, end = 0, outer = 0, sizes = 0; first < list->count; first = end) {
		struct kp_function *function = &items[first].function;
		while (end < list->count && items[end].function.start == function->start &&
		       items[end].function.end == function->end)
			end++;
		if (items[outer].function.start != function->start || ++sizes > MAX_SIZES) {
			outer = first;
			sizes = 0;
		}
		if (!set_aliases(storage, function,
				 (kp_candidate_list){ &items[outer], end - outer, 0 }))
			return false;
	}
	size_t kept = 0;
	KP_EACH(candidate, list) {
		if (!kept || items[kept - 1].function.start != candidate->function.start ||
		    items[kept - 1].function.end != candidate->function.end)
			items[kept++] = *candidate;
	}
	list->count = kept;
	return true;
}

static bool resolve_overlaps(const kp_candidate_list *list, kp_functions *functions)
{
	struct sweep sweep = { .out = functions };
	bool ok = true;
	KP_EACH(candidate, list) {
		const struct kp_function *function = &candidate->function;
		ok = ok && advance(&sweep, function->start) && kp_vec_push(&sweep.open, *function);
	}
	ok = ok && advance(&sweep, UINT64_MAX);
	kp_vec_deinit(&sweep.open);
	return ok;
}

/* Returns the first named candidate with no size in a range, or NULL. */
static const struct kp_function *unsized_name_in(const struct layers *layers, struct kp_range range)
{
	kp_candidate_list here =
		kp_vec_slice(&layers->unsized, function.start, range.start, range.end);
	KP_EACH(candidate, &here) {
		if (candidate->function.name)
			return &candidate->function;
	}
	return NULL;
}

/* Interleaves the named functions with the FDEs that overlap none of them. An FDE may cover both a
 * symbol with no size and the code after it, so such an FDE is left to the finder. */
static bool add_fdes(const struct layers *layers, const kp_functions *named, bool can_disassemble,
		     kp_functions *known)
{
	size_t next = 0;
	if (!kp_vec_reserve(known, named->count + layers->fdes.count))
		return false;
	KP_EACH(candidate, &layers->fdes) {
		struct kp_function fde = candidate->function;
		while (next < named->count && named->items[next].start < fde.end)
			known->items[known->count++] = named->items[next++];
		const struct kp_function *symbol =
			unsized_name_in(layers, (struct kp_range){ fde.start, fde.end });
		if ((known->count && kp_vec_last(known)->end > fde.start) ||
		    (symbol && can_disassemble))
			continue;
		if (symbol && symbol->start == fde.start)
			fde = (struct kp_function){ fde.start,      fde.end,
						    symbol->name,   symbol->named_by,
						    fde.bounded_by, symbol->aliases };
		known->items[known->count++] = fde;
	}
	while (next < named->count)
		known->items[known->count++] = named->items[next++];
	return true;
}

bool kp_candidates_merge(struct kp_candidates *candidates, const kp_ranges *code,
			 bool can_disassemble, kp_functions *known, kp_functions *unsized)
{
	KP_AUTO(layers_deinit) struct layers layers = { 0 };
	KP_AUTO_VEC kp_functions named = { 0 };
	if (!separate(candidates, code, &layers) || !fold_aliases(candidates, &layers.named) ||
	    !fold_aliases(candidates, &layers.unsized) ||
	    !resolve_overlaps(&layers.named, &named) ||
	    !add_fdes(&layers, &named, can_disassemble, known))
		return false;
	KP_EACH(candidate, &layers.unsized) {
		struct kp_function function = candidate->function;
		if (kp_functions_find(known, function.start))
			continue;
		const struct kp_candidate *fde =
			kp_vec_floor(&layers.fdes, function.start, function.start);
		if (fde && fde->function.start == function.start)
			function.end = fde->function.end;
		if (!kp_vec_push(unsized, function))
			return false;
	}
	return true;
}
