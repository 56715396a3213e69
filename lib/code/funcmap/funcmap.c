#include "code/funcmap/funcmap.h"

#include <elf.h>

#include "base/containers/idmap.h"
#include "code/finder/finder.h"
#include "code/finder/prologue.h"

enum {
	/* From a block that a cold part jumps back to, through the cold part, to their function. */
	MAX_HOPS = 3,

	/* The finder decodes a whole gap, which for a browser would take a minute. So a huge gap is
	 * divided where the linker has put traps between two functions. */
	HUGE_GAP = 16 << 20,
	MIN_DIVISION = 8 << 10,
};

/* The items of one gap, in a vector that all gaps share. */
struct slice {
	uint32_t first, count;
	bool done;
};

struct kp_funcmap {
	struct kp_candidates candidates;
	struct kp_image image;
	kp_functions known, unsized;

	struct kp_finder finder;
	kp_ranges gaps;
	struct gap_state {
		struct slice found;     /* as the finder returned them */
		struct slice functions; /* with the fragments of each cold part joined */
	} * states;                     /* one for each gap */
	kp_found_functions found;
	kp_functions functions;

	struct kp_strings *labels;
	struct kp_alias_evidence evidence;
	struct kp_idmap *classified; /* by the address of the mangled aliases */
};

static bool add_gap(const struct kp_image *image, struct kp_range gap, kp_ranges *ranges)
{
	static const uint8_t traps[] = { 0xcc, 0xcc, 0xcc, 0xcc };
	struct kp_cursor code = kp_image_bytes(image, gap);
	size_t size = image->machine == EM_X86_64 && code.left > HUGE_GAP ? code.left : 0;
	uint64_t base = gap.start;
	for (size_t at = MIN_DIVISION - base % KP_FUNCTION_ALIGNMENT; at < size;) {
		bool divides = code.at[at] != traps[0] &&
			       memcmp(code.at + at - sizeof traps, traps, sizeof traps) == 0;
		if (divides && !kp_vec_push(ranges, (struct kp_range){ gap.start, base + at }))
			return false;
		gap.start = divides ? base + at : gap.start;
		at += divides ? MIN_DIVISION : KP_FUNCTION_ALIGNMENT;
	}
	if (size)
		kp_image_drop_pages(image);
	return kp_vec_push(ranges, gap);
}

static bool list_gaps(struct kp_funcmap *map)
{
	KP_EACH(code, &map->image.code) {
		struct kp_range gap = *code;
		kp_functions inside = kp_functions_starting_in(&map->known, *code);
		KP_EACH(function, &inside) {
			struct kp_range before = { gap.start, function->start };
			if (before.start < before.end && !add_gap(&map->image, before, &map->gaps))
				return false;
			gap.start = function->end;
		}
		if (gap.start < gap.end && !add_gap(&map->image, gap, &map->gaps))
			return false;
	}
	map->states = calloc(map->gaps.count + 1, sizeof *map->states);
	return map->states;
}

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
	map->finder = (struct kp_finder){ &map->image, kp_disassembler_create(&map->image),
					  &map->known, &map->unsized, .gaps = &map->gaps };
	map->labels = kp_strings_create();
	map->classified = kp_idmap_create(sizeof(struct kp_aliases *));
	bool ok = map->labels && map->classified && list_gaps(map) &&
		  (map->finder.disassembler || !can_disassemble);
	return ok ? KP_TAKE(map) : kp_no_memory_null(err);
}

void kp_funcmap_destroy(struct kp_funcmap *map)
{
	if (!map)
		return;
	kp_disassembler_destroy(map->finder.disassembler);
	kp_vec_deinit(&map->gaps);
	kp_vec_deinit(&map->found);
	kp_vec_deinit(&map->functions);
	kp_vec_deinit(&map->finder.xrefs);
	free(map->states);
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

static struct slice run_finder(struct kp_funcmap *map, const struct kp_range *range)
{
	struct slice *slice = &map->states[range - map->gaps.items].found;
	if (slice->done)
		return *slice;
	size_t first = map->found.count;
	slice->done = kp_find_functions(&map->finder, *range, &map->found);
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
	const struct kp_range *range = kp_ranges_find(&map->gaps, address);
	if (!range)
		return (struct kp_found_function){ 0 };
	struct slice slice = run_finder(map, range);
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
		/* The first block of a cold part may look like the target of a tail call. */
		uint64_t owner =
			!part.entered_from ? 0 : owner_of(map, found_at(map, part.entered_from));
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

static struct slice split_gap(struct kp_funcmap *map, const struct kp_range *range)
{
	struct slice *slice = &map->states[range - map->gaps.items].functions;
	if (slice->done || !map->finder.disassembler)
		return *slice;
	struct slice found = run_finder(map, range);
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
	const struct kp_range *range = known ? NULL : kp_ranges_find(&map->gaps, address);
	*padding = false;
	if (known)
		*function = *known;
	if (!range)
		return known;

	struct slice slice = split_gap(map, range);
	kp_functions inside = { slice.count ? map->functions.items + slice.first : NULL,
				slice.count, 0 };
	const struct kp_function *before = kp_vec_floor(&inside, start, address);
	const struct kp_function *after = kp_vec_above(&inside, start, address);
	if (before && address < before->end) {
		*function = *before;
		return true;
	}
	*function = (struct kp_function){ before ? before->end : range->start,
					  after ? after->start : range->end, NULL, KP_NAME_NONE,
					  .bounded_by = KP_BOUNDS_GAP };
	*padding = slice.done || is_all_zero(&map->image, *range);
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

const struct kp_image *kp_funcmap_image(const struct kp_funcmap *map)
{
	return &map->image;
}
