#include "code/finder/linear_sweep.h"

/* Offsets in a tract have 32 bits. */
static const uint64_t largest_gap = INT32_MAX;

static void listing_deinit(struct kp_sweep *tract)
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

static bool add_gap(struct kp_range range, kp_found_functions *pieces)
{
	struct kp_found_function piece = { .function = { range.start, range.end, NULL, KP_NAME_NONE,
							 KP_BOUNDS_GAP } };
	return range.start == range.end || kp_vec_push(pieces, piece);
}

bool kp_find_functions(const struct kp_finder *finder, struct kp_range gap,
		       kp_found_functions *pieces)
{
	if (is_all_padding(finder, gap))
		return true;
	uint64_t present = kp_image_bytes(finder->image, gap).left;
	if (!present || present > largest_gap)
		return add_gap(gap, pieces);

	KP_AUTO(listing_deinit)
	struct kp_sweep tract = { .finder = finder, .gap = { gap.start, gap.start + present } };
	return kp_sweep_decode(&tract) && kp_sweep_mark_targets(&tract) &&
	       kp_sweep_resolve_jump_tables(&tract) && kp_sweep_classify_jumps(&tract) &&
	       kp_sweep_split(&tract, pieces) &&
	       add_gap((struct kp_range){ tract.gap.end, gap.end }, pieces);
}
