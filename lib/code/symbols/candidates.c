#include "code/symbols/candidates.h"

#include "base/macros.h"

void kp_candidates_deinit(struct kp_candidates *evidence)
{
	KP_EACH(block, &evidence->storage)
		free(*block);
	kp_vec_deinit(&evidence->storage);
	kp_vec_deinit(&evidence->list);
}

void *kp_candidates_allocate(struct kp_candidates *evidence, size_t size)
{
	KP_AUTO_FREE void *block = malloc(size ?: 1);
	return block && kp_vec_push(&evidence->storage, block) ? KP_TAKE(block) : NULL;
}

int kp_compare_aliases(const struct kp_candidate *a, const struct kp_candidate *b)
{
	const char *x = a->function.name ?: "";
	const char *y = b->function.name ?: "";
	return KP_COMPARE(!*x, !*y)			       ?:
	       KP_COMPARE(a->binding, b->binding)	       ?:
	       KP_COMPARE(strspn(x, "_"), strspn(y, "_"))      ?:
	       KP_COMPARE(strlen(x), strlen(y))		       ?:
	       strcmp(x, y)				       ?:
	       KP_COMPARE(kp_function_origin(&a->function), kp_function_origin(&b->function));
}

/* By start; then outer before inner; then the preferred alias first. */
static int compare_claims(const void *first, const void *second)
{
	const struct kp_candidate *a = first;
	const struct kp_candidate *b = second;
	if (a->function.start != b->function.start)
		return KP_COMPARE(a->function.start, b->function.start);
	return KP_COMPARE(b->function.end, a->function.end) ?: kp_compare_aliases(a, b);
}

/* A sweep over the sorted claims, with those that cover the present address on a stack. */
struct sweep {
	kp_functions open;
	uint64_t done; /* addresses below this have been given out */
	kp_functions *out;
};

static bool advance(struct sweep *sweep, uint64_t to)
{
	while (sweep->open.count && sweep->done < to) {
		struct kp_function piece = *kp_vec_last(&sweep->open);
		if (piece.end <= to)
			sweep->open.count--;
		piece.start = sweep->done;
		piece.end = KP_MIN(piece.end, to);
		if (piece.start >= piece.end)
			continue;
		if (!kp_vec_push(sweep->out, piece))
			return false;
		sweep->done = piece.end;
	}
	sweep->done = to;
	return true;
}

/* The three kinds of claim, each sorted. */
struct layers {
	kp_candidate_list named, records, starts;
};

static void layers_deinit(struct layers *layers)
{
	kp_vec_deinit(&layers->named);
	kp_vec_deinit(&layers->records);
	kp_vec_deinit(&layers->starts);
}

/* A claim that starts outside the code is wrong, and one that runs past its end is too long. */
static bool separate(struct kp_candidates *evidence, const kp_ranges *code, struct layers *layers)
{
	KP_EACH(claim, &evidence->list) {
		struct kp_function *function = &claim->function;
		const struct kp_range *range = kp_ranges_find(code, function->start);
		if (!range)
			continue;
		function->end = KP_MAX(function->start, KP_MIN(function->end, range->end));
		kp_candidate_list *layer = function->end == function->start ? &layers->starts
					   : function->name                 ? &layers->named
									    : &layers->records;
		if (!kp_vec_push(layer, *claim))
			return false;
	}
	kp_vec_deinit(&evidence->list);
	kp_vec_sort_on(&layers->named, function.start, compare_claims);
	kp_vec_sort_on(&layers->records, function.start, compare_claims);
	kp_vec_sort_on(&layers->starts, function.start, compare_claims);
	return true;
}

static bool flatten(const kp_candidate_list *claims, kp_functions *functions)
{
	struct sweep sweep = { .out = functions };
	const struct kp_function *previous = NULL;
	bool ok = true;
	KP_EACH(claim, claims) {
		const struct kp_function *function = &claim->function;
		if (previous && previous->start == function->start &&
		    previous->end == function->end)
			continue;
		ok = ok && advance(&sweep, function->start) && kp_vec_push(&sweep.open, *function);
		previous = function;
	}
	ok = ok && advance(&sweep, UINT64_MAX);
	kp_vec_deinit(&sweep.open);
	return ok;
}

/* The first name in a range that has no size; or NULL. */
static const struct kp_function *unsized_name_in(const struct layers *layers, struct kp_range range)
{
	kp_candidate_list here =
		kp_vec_slice(&layers->starts, function.start, range.start, range.end);
	KP_EACH(claim, &here) {
		if (claim->function.name)
			return &claim->function;
	}
	return NULL;
}

/* Interleaves the named functions with the records that overlap none of them. One record may cover
 * a symbol that has no size and the code after it too, so there disassembly has the last word. */
static bool add_records(const struct layers *layers, const kp_functions *named,
			bool can_disassemble, kp_functions *known)
{
	size_t next = 0;
	if (!kp_vec_reserve(known, named->count + layers->records.count))
		return false;
	KP_EACH(claim, &layers->records) {
		struct kp_function record = claim->function;
		for (; next < named->count && named->items[next].start < record.end; next++) {
			if (!kp_vec_push(known, named->items[next]))
				return false;
		}
		const struct kp_function *symbol =
			unsized_name_in(layers, (struct kp_range){ record.start, record.end });
		if ((known->count && kp_vec_last(known)->end > record.start) ||
		    (symbol && can_disassemble))
			continue;
		if (symbol && symbol->start == record.start)
			record = (struct kp_function){ record.start, record.end, symbol->name,
						       symbol->named_by, record.bounded_by };
		if (!kp_vec_push(known, record))
			return false;
	}
	for (; next < named->count; next++) {
		if (!kp_vec_push(known, named->items[next]))
			return false;
	}
	return true;
}

bool kp_candidates_merge(struct kp_candidates *evidence, const kp_ranges *code,
			 bool can_disassemble, kp_functions *known, kp_functions *unsized)
{
	KP_AUTO(layers_deinit) struct layers layers = { 0 };
	KP_AUTO_VEC kp_functions named = { 0 };
	if (!separate(evidence, code, &layers) || !flatten(&layers.named, &named) ||
	    !add_records(&layers, &named, can_disassemble, known))
		return false;
	KP_EACH(claim, &layers.starts) {
		struct kp_function function = claim->function;
		if ((unsized->count && kp_vec_last(unsized)->start == function.start) ||
		    kp_functions_find(known, function.start))
			continue;
		const struct kp_candidate *record =
			kp_vec_floor(&layers.records, function.start, function.start);
		if (record && record->function.start == function.start)
			function.end = record->function.end;
		if (!kp_vec_push(unsized, function))
			return false;
	}
	return true;
}
