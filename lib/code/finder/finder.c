#include "code/finder/linear_sweep.h"

/* Offsets in a tract have 32 bits. */
static const uint64_t largest_gap = INT32_MAX;

static void listing_deinit(struct kp_tract *tract)
{
	kp_vec_deinit(&tract->steps);
	kp_vec_deinit(&tract->tables);
	kp_vec_deinit(&tract->cases);
	kp_vec_deinit(&tract->far_jumps);
	free(tract->index);
}

/* Most gaps are the padding between two functions, and must not cost a scan of the image. */
static bool is_all_padding(const struct kp_finder *finder, struct kp_range gap)
{
	const struct kp_function *unsized = kp_vec_floor(finder->unsized, start, gap.end - 1);
	if (unsized && unsized->start >= gap.start)
		return false;
	struct kp_instruction instruction;
	for (uint64_t address = gap.start; address < gap.end; address += instruction.size) {
		if (!kp_disassemble(finder->disassembler, address, gap.end, &instruction) ||
		    !kp_flow_is_padding(instruction.flow))
			return false;
	}
	return true;
}

static bool add_gap(struct kp_range range, kp_pieces *pieces)
{
	struct kp_piece piece = { .function = { range.start, range.end, NULL, KP_ORIGIN_GAP } };
	return range.start == range.end || kp_vec_push(pieces, piece);
}

bool kp_find_functions(const struct kp_finder *finder, struct kp_range gap, kp_pieces *pieces)
{
	if (is_all_padding(finder, gap))
		return true;
	uint64_t present = kp_image_bytes(finder->image, gap).left;
	if (!present || present > largest_gap)
		return add_gap(gap, pieces);

	KP_AUTO(listing_deinit)
	struct kp_tract tract = { .finder = finder, .gap = { gap.start, gap.start + present } };
	return kp_tract_decode(&tract) && kp_tract_mark(&tract) &&
	       kp_tract_resolve_switches(&tract) && kp_tract_follow_edges(&tract) &&
	       kp_tract_cut(&tract, pieces) &&
	       add_gap((struct kp_range){ tract.gap.end, gap.end }, pieces);
}
