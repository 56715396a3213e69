/* stages.c - run the finder's stages on a gap, and the lookups that they share. */
#include "code/finder/stages.h"

enum {
	SWEEPS_BETWEEN_DROPS = 64
};

/* The offsets in a struct kp_insn have 32 bits. */
static const uint64_t max_gap_size = INT32_MAX;

static void sweep_deinit(struct kp_sweep *sweep)
{
	kp_vec_deinit(&sweep->insns);
	kp_vec_deinit(&sweep->xrefs);
	kp_vec_deinit(&sweep->tables);
	kp_vec_deinit(&sweep->cases);
	kp_vec_deinit(&sweep->far_jumps);
	free(sweep->anchors);
	free(sweep->index);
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

static bool add_gap(struct kp_range range, kp_found_functions *found)
{
	struct kp_found_function part = { .function = { range.start, range.end, NULL, KP_NAME_NONE,
							.bounded_by = KP_BOUNDS_GAP } };
	return range.start == range.end || kp_vec_push(found, part);
}

bool kp_find_functions(struct kp_finder *finder, struct kp_range gap, kp_found_functions *found)
{
	if (is_all_padding(finder, gap))
		return true;
	uint64_t present = kp_image_bytes(finder->image, gap).left;
	if (!present || present > max_gap_size)
		return add_gap(gap, found);

	/* Checking the xrefs into a gap reads code from all over the image. */
	if (++finder->sweeps % SWEEPS_BETWEEN_DROPS == 0)
		kp_image_drop_pages(finder->image);
	KP_AUTO(sweep_deinit)
	struct kp_sweep sweep = { .finder = finder, .gap = { gap.start, gap.start + present } };
	return kp_sweep_decode(&sweep) && kp_sweep_mark_targets(&sweep) &&
	       kp_sweep_resolve_jump_tables(&sweep) && kp_sweep_resolve_labels(&sweep) &&
	       kp_sweep_classify_jumps(&sweep) && kp_sweep_split(&sweep, found) &&
	       add_gap((struct kp_range){ sweep.gap.end, gap.end }, found);
}

struct kp_insn *kp_sweep_at(const struct kp_sweep *sweep, uint64_t address)
{
	if (!kp_range_has(sweep->gap, address))
		return NULL;
	uint64_t offset = address - sweep->gap.start;
	size_t at = sweep->index[offset >> KP_INDEX_SHIFT];
	while (at < sweep->insns.count && sweep->insns.items[at].offset < offset)
		at++;
	return at < sweep->insns.count && sweep->insns.items[at].offset == offset
		       ? &sweep->insns.items[at]
		       : NULL;
}

bool kp_sweep_is_padded(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	if (kp_insn_address(sweep, insn) % KP_FUNCTION_ALIGNMENT || insn - sweep->insns.items < 2 ||
	    !kp_flow_is_padding(insn[-1].flow))
		return false;
	/* Zeros, or a single one-byte filler, could as well be data. */
	struct kp_cursor last = kp_image_at(sweep->finder->image, kp_insn_address(sweep, insn - 1));
	return kp_cursor_u8(&last) != 0 && (insn[-1].size > 1 || insn[-2].flow == insn[-1].flow);
}

enum kp_entry_rating kp_sweep_rate(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	uint64_t address = kp_insn_address(sweep, insn);
	if (!insn->rated)
		insn->rating = kp_rate_entry(sweep->finder->disassembler, address) & 3;
	insn->rated = true;
	return insn->rating;
}
