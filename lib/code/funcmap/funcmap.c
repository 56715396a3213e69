#include "code/funcmap/funcmap.h"

#include "base/containers/idmap.h"
#include "base/macros.h"
#include "code/finder/pieces.h"

enum {
	/* From a block that a cold part jumps back to, through the cold part, to their function. */
	MAX_HOPS = 3,
};

/* The items of one piece, in a vector that all pieces share. */
struct slice {
	uint32_t first, count;
	bool done;
};

/* A piece of a gap: see code/finder/pieces.h. */
struct piece {
	struct kp_range range;
	struct slice found;     /* as the finder returned them */
	struct slice functions; /* with the fragments of each cold part joined */
};

struct kp_funcmap {
	struct kp_candidates candidates;
	struct kp_image image;
	kp_functions known, unsized;

	struct kp_finder finder;
	kp_ranges piece_ranges;  /* of the pieces that have been looked up; sorted */
	struct kp_idmap *pieces; /* struct piece, by its start */
	kp_found_functions found;
	kp_functions functions;

	struct kp_strings *labels;
	struct kp_alias_evidence evidence;
	struct kp_idmap *classified; /* by the address of the mangled aliases */
};

struct kp_funcmap *kp_funcmap_create(struct kp_candidates *candidates, struct kp_image *image,
				     struct kp_error *err)
{
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = calloc(1, sizeof *map);
	if (!map) {
		kp_candidates_deinit(candidates);
		kp_image_deinit(image);
		return kp_no_memory_null(err);
	}
	map->candidates = *candidates;
	map->image = *image;
	*candidates = (struct kp_candidates){ 0 };
	*image = (struct kp_image){ 0 };

	KP_EACH(entry, &map->image.entry_points) {
		struct kp_function start = { *entry, *entry, NULL, KP_NAME_NONE,
					     .bounded_by = KP_BOUNDS_DISASM };
		if (!kp_candidates_add(&map->candidates, start, KP_BINDING_LOCAL))
			return kp_no_memory_null(err);
	}
	bool can_disassemble = kp_can_disassemble(&map->image);
	if (map->image.is_kernel)
		map->candidates.naming = KP_NAMING_KERNEL;
	if (!kp_candidates_evidence(&map->candidates, &map->evidence) ||
	    !kp_candidates_merge(&map->candidates, &map->image.code, can_disassemble, &map->known,
				 &map->unsized))
		return kp_no_memory_null(err);
	struct kp_disassembler *disassembler = kp_disassembler_create(&map->image);
	map->finder = (struct kp_finder){ &map->image,
					  disassembler,
					  kp_xref_index_create(&map->image, disassembler),
					  kp_idmap_create(sizeof(bool)),
					  &map->known,
					  .unsized = &map->unsized };
	map->pieces = kp_idmap_create(sizeof(struct piece));
	map->labels = kp_strings_create();
	map->classified = kp_idmap_create(sizeof(struct kp_aliases *));
	bool ok = map->finder.xrefs && map->pieces && map->labels && map->classified &&
		  (disassembler || !can_disassemble);
	return ok ? KP_TAKE(map) : kp_no_memory_null(err);
}

void kp_funcmap_destroy(struct kp_funcmap *map)
{
	if (!map)
		return;
	kp_disassembler_destroy(map->finder.disassembler);
	kp_xref_index_destroy(map->finder.xrefs);
	kp_vec_deinit(&map->piece_ranges);
	kp_idmap_destroy(map->pieces);
	kp_idmap_destroy(map->finder.noreturn);
	kp_vec_deinit(&map->found);
	kp_vec_deinit(&map->functions);
	kp_strings_destroy(map->labels);
	kp_idmap_destroy(map->classified);
	kp_idmap_destroy(map->evidence.traits);
	kp_candidates_deinit(&map->candidates);
	kp_image_deinit(&map->image);
	kp_vec_deinit(&map->known);
	kp_vec_deinit(&map->unsized);
	free(map);
}

void kp_funcmap_set_progress(struct kp_funcmap *map,
			     void (*progress)(void *context, uint64_t bytes), void *context)
{
	map->finder.progress = progress;
	map->finder.context = context;
}

/* Finds the gap that contains an address which is in no known function. False outside the code. */
static bool find_gap(const struct kp_funcmap *map, uint64_t address, struct kp_range *gap)
{
	const struct kp_range *code = kp_ranges_find(&map->image.code, address);
	if (!code)
		return false;
	const struct kp_function *before = kp_vec_floor(&map->known, start, address);
	const struct kp_function *after = kp_vec_above(&map->known, start, address);
	*gap = (struct kp_range){ before ? KP_MAX(before->end, code->start) : code->start,
				  after ? KP_MIN(after->start, code->end) : code->end };
	return true;
}

/* NULL if the image cannot be disassembled, or if memory ran out. */
static struct piece *piece_at(struct kp_funcmap *map, struct kp_range gap, uint64_t address)
{
	kp_ranges *ranges = &map->piece_ranges;
	size_t rank = kp_vec_rank(ranges, start, address);
	if (rank && address < ranges->items[rank - 1].end)
		return kp_idmap_find(map->pieces, ranges->items[rank - 1].start);
	struct kp_range range;
	if (!map->finder.disassembler || !kp_find_piece(&map->finder, gap, address, &range))
		return NULL;
	struct piece *piece = kp_idmap_insert(map->pieces, range.start);
	if (!piece || !kp_vec_insert(ranges, rank, range))
		return NULL;
	piece->range = range;
	return piece;
}

static struct slice run_finder(struct kp_funcmap *map, struct piece *piece)
{
	struct slice *slice = &piece->found;
	if (slice->done)
		return *slice;
	size_t first = map->found.count;
	slice->done = kp_find_functions(&map->finder, piece->range, &map->found);
	if (!slice->done)
		map->found.count = first;
	slice->first = (uint32_t)first;
	slice->count = (uint32_t)(map->found.count - first);
	return *slice;
}

/* Returns the last function that starts at or before an address in a gap, or the known function
 * that contains the address. The result is zeroed if there is neither. */
static struct kp_found_function found_at(struct kp_funcmap *map, uint64_t address)
{
	const struct kp_function *known = kp_functions_find(&map->known, address);
	if (known)
		return (struct kp_found_function){ .function = *known };
	struct kp_range gap;
	struct piece *piece = find_gap(map, address, &gap) ? piece_at(map, gap, address) : NULL;
	if (!piece)
		return (struct kp_found_function){ 0 };
	struct slice slice = run_finder(map, piece);
	kp_found_functions inside = { slice.count ? map->found.items + slice.first : NULL,
				      slice.count, 0 };
	const struct kp_found_function *part = kp_vec_floor(&inside, function.start, address);
	return part ? *part : (struct kp_found_function){ 0 };
}

/* Returns the start of the function that a cold part belongs to, by following its jumps back. */
static uint64_t owner_of(struct kp_funcmap *map, struct kp_found_function part)
{
	for (int hop = 0; hop < MAX_HOPS && part.cold; hop++)
		part = found_at(map, part.entered_from);
	return part.function.start;
}

/* Joins a cold fragment to the previous function if that is its owner, or has the same owner. */
static bool join_cold_parts(struct kp_funcmap *map, struct slice slice)
{
	struct kp_function *last = NULL;
	uint64_t last_owner = 0;
	for (uint32_t i = 0; i < slice.count; i++) {
		struct kp_found_function part = map->found.items[slice.first + i];
		/* The first block of a cold part may look like the target of a tail call. Finding
		 * an owner decodes another piece, so do it only if there is something to join. */
		bool may_join = (last && part.cold) ||
				(i + 1 < slice.count && map->found.items[slice.first + i + 1].cold);
		uint64_t owner = part.entered_from && may_join
					 ? owner_of(map, found_at(map, part.entered_from))
					 : 0;
		bool may_grow = last && (!last->name || map->image.is_kernel);
		if (may_grow && part.cold &&
		    (owner == last_owner || (owner >= last->start && owner < part.function.end))) {
			last->end = part.function.end;
			continue;
		}
		if (!kp_vec_push(&map->functions, part.function))
			return false;
		last = kp_vec_last(&map->functions);
		last_owner = owner;
	}
	return true;
}

static struct slice split_piece(struct kp_funcmap *map, struct piece *piece)
{
	struct slice *slice = &piece->functions;
	if (slice->done)
		return *slice;
	struct slice found = run_finder(map, piece);
	slice->first = (uint32_t)map->functions.count;
	slice->done = found.done && join_cold_parts(map, found);
	slice->count = slice->done ? (uint32_t)map->functions.count - slice->first : 0;
	return *slice;
}

static bool is_all_zero(const struct kp_image *image, struct kp_range range)
{
	struct kp_cursor in = kp_image_bytes(image, range);
	bool zero = in.left == range.end - range.start;
	while (zero && in.left)
		zero = kp_cursor_u8(&in) == 0;
	return zero;
}

/* False if the address is outside the code. *padding says whether the result is only padding. */
static bool find(struct kp_funcmap *map, uint64_t address, struct kp_function *function,
		 bool *padding)
{
	const struct kp_function *known = kp_functions_find(&map->known, address);
	struct kp_range range;
	*padding = false;
	if (known)
		*function = *known;
	if (known || !find_gap(map, address, &range))
		return known;

	struct piece *piece = piece_at(map, range, address);
	struct slice slice = piece ? split_piece(map, piece) : (struct slice){ 0 };
	range = piece ? piece->range : range;
	kp_functions inside = { slice.count ? map->functions.items + slice.first : NULL,
				slice.count, 0 };
	const struct kp_function *before = kp_vec_floor(&inside, start, address);
	const struct kp_function *after = kp_vec_above(&inside, start, address);
	if (before && address < before->end) {
		*function = *before;
		return true;
	}
	*function = (struct kp_function){ before ? before->end : range.start,
					  after ? after->start : range.end, NULL, KP_NAME_NONE,
					  .bounded_by = KP_BOUNDS_GAP };
	*padding = slice.done || is_all_zero(&map->image, range);
	return true;
}

bool kp_funcmap_find(struct kp_funcmap *map, uint64_t address, struct kp_function *function)
{
	bool padding;
	return find(map, address, function, &padding);
}

bool kp_funcmap_next(struct kp_funcmap *map, uint64_t address, struct kp_function *function)
{
	for (bool padding;;) {
		if (!find(map, address, function, &padding)) {
			const struct kp_range *code =
				kp_vec_above(&map->image.code, start, address);
			if (!code)
				return false;
			address = code->start;
		} else if (padding) {
			address = function->end;
		} else {
			return true;
		}
	}
}

bool kp_funcmap_classify(struct kp_funcmap *map, struct kp_function *function)
{
	if (!function->aliases)
		return true;
	const struct kp_aliases **classified =
		kp_idmap_insert(map->classified, (uintptr_t)function->aliases);
	if (classified && !*classified)
		*classified = kp_aliases_classify(map->labels, function->name, function->aliases,
						  &map->evidence);
	function->aliases = classified ? *classified : NULL;
	return function->aliases;
}

/* Returns the first named function from `index` on; a `step` of SIZE_MAX searches backwards. */
static const struct kp_function *first_named(const kp_functions *list, size_t index, size_t step)
{
	for (; index < list->count; index += step) {
		if (list->items[index].name)
			return &list->items[index];
	}
	return NULL;
}

const struct kp_function *kp_funcmap_name_before(const struct kp_funcmap *map, uint64_t address)
{
	const size_t backwards = SIZE_MAX;
	const struct kp_function *sized =
		first_named(&map->known, kp_vec_rank(&map->known, start, address) - 1, backwards);
	const struct kp_function *unsized = first_named(
		&map->unsized, kp_vec_rank(&map->unsized, start, address) - 1, backwards);
	return !sized || (unsized && unsized->start > sized->start) ? unsized : sized;
}

const struct kp_function *kp_funcmap_name_after(const struct kp_funcmap *map, uint64_t address)
{
	const struct kp_function *sized =
		first_named(&map->known, kp_vec_rank(&map->known, start, address), 1);
	const struct kp_function *unsized =
		first_named(&map->unsized, kp_vec_rank(&map->unsized, start, address), 1);
	return !sized || (unsized && unsized->start < sized->start) ? unsized : sized;
}

bool kp_funcmap_xrefs(struct kp_funcmap *map, struct kp_range targets, kp_xrefs *found)
{
	return kp_xref_index_find(map->finder.xrefs, targets, found);
}

const struct kp_image *kp_funcmap_image(const struct kp_funcmap *map)
{
	return &map->image;
}
