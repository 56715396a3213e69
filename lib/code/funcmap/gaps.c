#include "code/funcmap/gaps.h"

#include <elf.h>
#include <string.h>

#include "base/macros.h"
#include "code/finder/xrefs.h"

/* From a block that a cold part jumps back to, through that part, to their function. */
enum {
	MOST_HOPS = 3
};

/* A gap is decoded whole, and that of a browser would take a minute. So one that is vast is divided
 * where a linker has put traps between two functions. */
enum {
	VAST = 16 << 20,
	SMALLEST_DIVISION = 8 << 10,
	FUNCTION_ALIGNMENT = 16,
};

/* Where the pieces of one gap are, in a vector of all. */
struct slice {
	uint32_t first, count;
	bool made;
};

struct kp_gaps {
	struct kp_finder finder;
	kp_ranges ranges;
	struct gap {
		struct slice outline;   /* as the finder gave it */
		struct slice functions; /* with the pieces of each cold part joined */
	} * states;                     /* one for each range */
	kp_found_functions outlines;
	kp_functions functions;
	kp_xrefs references;
	bool scanned;

	void (*progress)(void *context, uint64_t bytes);
	void *context;
	uint64_t decoded;
};

static const kp_xrefs *references(void *context)
{
	struct kp_gaps *gaps = context;
	if (!gaps->scanned) {
		gaps->references.count = 0;
		gaps->scanned = kp_xrefs_find(gaps->finder.image, gaps->finder.disassembler,
					      &gaps->ranges, &gaps->references);
	}
	return gaps->scanned ? &gaps->references : NULL;
}

static void count_progress(void *context, uint64_t bytes)
{
	struct kp_gaps *gaps = context;
	gaps->decoded += bytes;
	if (gaps->progress)
		gaps->progress(gaps->context, gaps->decoded);
}

static bool add_gap(const struct kp_image *image, struct kp_range gap, kp_ranges *ranges)
{
	static const uint8_t traps[] = { 0xcc, 0xcc, 0xcc, 0xcc };
	struct kp_cursor code = kp_image_bytes(image, gap);
	size_t size = image->machine == EM_X86_64 && code.left > VAST ? code.left : 0;
	uint64_t base = gap.start;
	for (size_t at = SMALLEST_DIVISION - base % FUNCTION_ALIGNMENT; at < size;) {
		bool divides = code.at[at] != traps[0] &&
			       memcmp(code.at + at - sizeof traps, traps, sizeof traps) == 0;
		if (divides && !kp_vec_push(ranges, (struct kp_range){ gap.start, base + at }))
			return false;
		gap.start = divides ? base + at : gap.start;
		at += divides ? SMALLEST_DIVISION : FUNCTION_ALIGNMENT;
	}
	if (size)
		kp_image_drop_pages(image);
	return kp_vec_push(ranges, gap);
}

static bool list_gaps(const struct kp_image *image, const kp_functions *known, kp_ranges *ranges)
{
	KP_EACH(code, &image->code) {
		uint64_t start = code->start;
		kp_functions inside = kp_functions_starting_in(known, *code);
		KP_EACH(function, &inside) {
			if (start < function->start &&
			    !add_gap(image, (struct kp_range){ start, function->start }, ranges))
				return false;
			start = function->end;
		}
		if (start < code->end &&
		    !add_gap(image, (struct kp_range){ start, code->end }, ranges))
			return false;
	}
	return true;
}

struct kp_gaps *kp_gaps_create(const struct kp_image *image, const kp_functions *known,
			       const kp_functions *unsized)
{
	struct kp_gaps *gaps = calloc(1, sizeof *gaps);
	if (!gaps)
		return NULL;
	gaps->finder = (struct kp_finder){ image,      kp_disassembler_create(image),
					   known,      unsized,
					   references, count_progress,
					   gaps };
	if (list_gaps(image, known, &gaps->ranges))
		gaps->states = calloc(gaps->ranges.count + 1, sizeof *gaps->states);
	if (gaps->states && (gaps->finder.disassembler || !kp_can_disassemble(image)))
		return gaps;
	kp_gaps_destroy(gaps);
	return NULL;
}

void kp_gaps_destroy(struct kp_gaps *gaps)
{
	if (!gaps)
		return;
	kp_disassembler_destroy(gaps->finder.disassembler);
	kp_vec_deinit(&gaps->ranges);
	kp_vec_deinit(&gaps->outlines);
	kp_vec_deinit(&gaps->functions);
	kp_vec_deinit(&gaps->references);
	free(gaps->states);
	free(gaps);
}

void kp_gaps_set_progress(struct kp_gaps *gaps, void (*progress)(void *context, uint64_t bytes),
			  void *context)
{
	gaps->progress = progress;
	gaps->context = context;
}

static struct slice outline(struct kp_gaps *gaps, const struct kp_range *range)
{
	struct slice *slice = &gaps->states[range - gaps->ranges.items].outline;
	if (slice->made)
		return *slice;
	size_t first = gaps->outlines.count;
	slice->made = kp_find_functions(&gaps->finder, *range, &gaps->outlines);
	if (!slice->made)
		gaps->outlines.count = first;
	slice->first = (uint32_t)first;
	slice->count = (uint32_t)(gaps->outlines.count - first);
	return *slice;
}

/* The known function or the piece that holds an address; an empty one if there is none. */
static struct kp_found_function piece_at(struct kp_gaps *gaps, uint64_t address)
{
	const struct kp_function *known = kp_functions_find(gaps->finder.known, address);
	const struct kp_range *range = known ? NULL : kp_ranges_find(&gaps->ranges, address);
	if (!range)
		return (struct kp_found_function){ .function = known ? *known
								     : (struct kp_function){ 0 } };
	struct slice slice = outline(gaps, range);
	kp_found_functions pieces = { slice.count ? gaps->outlines.items + slice.first : NULL,
				      slice.count, 0 };
	const struct kp_found_function *piece = kp_vec_floor(&pieces, function.start, address);
	return piece ? *piece : (struct kp_found_function){ 0 };
}

/* The start of the function that a piece is part of, found by going back along the jumps. */
static uint64_t owner_of(struct kp_gaps *gaps, struct kp_found_function piece)
{
	for (int hop = 0; hop < MOST_HOPS && piece.cold; hop++)
		piece = piece_at(gaps, piece.entered_from);
	return piece.function.start;
}

static bool join_cold_parts(struct kp_gaps *gaps, struct slice pieces)
{
	struct kp_function *last = NULL;
	uint64_t last_owner = 0;
	for (uint32_t i = 0; i < pieces.count; i++) {
		struct kp_found_function piece = gaps->outlines.items[pieces.first + i];
		/* The first block of a cold part may look like a function that is jumped to. */
		uint64_t owner = !piece.entered_from
					 ? 0
					 : owner_of(gaps, piece_at(gaps, piece.entered_from));
		bool may_grow = last && (!last->name || gaps->finder.image->privileged);
		if (may_grow && piece.cold &&
		    (owner == last_owner || (owner >= last->start && owner < piece.function.end))) {
			last->end = piece.function.end;
			continue;
		}
		if (!kp_vec_push(&gaps->functions, piece.function))
			return false;
		last = kp_vec_last(&gaps->functions);
		last_owner = owner;
	}
	return true;
}

static struct slice split(struct kp_gaps *gaps, const struct kp_range *range)
{
	struct slice *slice = &gaps->states[range - gaps->ranges.items].functions;
	if (slice->made || !gaps->finder.disassembler)
		return *slice;
	struct slice pieces = outline(gaps, range);
	slice->first = (uint32_t)gaps->functions.count;
	slice->made = pieces.made && join_cold_parts(gaps, pieces);
	slice->count = slice->made ? (uint32_t)gaps->functions.count - slice->first : 0;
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

bool kp_gaps_find(struct kp_gaps *gaps, uint64_t address, struct kp_function *function,
		  bool *padding)
{
	const struct kp_range *range = kp_ranges_find(&gaps->ranges, address);
	if (!range)
		return false;
	struct slice slice = split(gaps, range);
	kp_functions found = { slice.count ? gaps->functions.items + slice.first : NULL,
			       slice.count, 0 };
	const struct kp_function *before = kp_vec_floor(&found, start, address);
	const struct kp_function *after = kp_vec_above(&found, start, address);
	if (before && address < before->end) {
		*function = *before;
		*padding = false;
		return true;
	}
	*function = (struct kp_function){ before ? before->end : range->start,
					  after ? after->start : range->end, NULL, KP_NAME_NONE,
					  KP_BOUNDS_GAP };
	*padding = slice.made || is_all_zero(gaps->finder.image, *range);
	return true;
}
