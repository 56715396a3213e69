/* linear_sweep.c - stage 1: decode a gap from start to end.
 *
 * Data among the code can desynchronise the decoder. So each address that control is known to reach
 * is an anchor: an instruction starts there, and no instruction may straddle it.
 */
#include "code/finder/stages.h"

enum {
	LOCK_PREFIX = 0xf0,
	PROGRESS_BYTES = 1 << 18,
};

static void set_anchor(const struct kp_sweep *sweep, uint64_t address)
{
	uint64_t offset = address - sweep->gap.start;
	if (kp_range_has(sweep->gap, address))
		sweep->anchors[offset / 8] |= (uint8_t)(1U << offset % 8);
}

static bool is_anchor(const struct kp_sweep *sweep, uint64_t offset)
{
	return sweep->anchors[offset / 8] >> offset % 8 & 1;
}

/* Truncates an instruction at an anchor inside it. The bytes before the anchor are invalid, unless
 * they are zero padding or a lock prefix, which a jump may skip. */
static void truncate_at_anchor(const struct kp_sweep *sweep, uint64_t offset, uint8_t first_byte,
			       struct kp_instruction *instruction)
{
	for (uint8_t size = 1; size < instruction->size; size++) {
		if (!is_anchor(sweep, offset + size))
			continue;
		enum kp_flow flow = first_byte == LOCK_PREFIX ? KP_FLOW_NEXT
				    : first_byte == 0         ? KP_FLOW_FILLER
							      : KP_FLOW_INVALID;
		*instruction = (struct kp_instruction){ .size = size, .flow = flow };
	}
}

static bool add_insn(struct kp_sweep *sweep, uint64_t offset,
		     const struct kp_instruction *instruction, bool known_code)
{
	int64_t distance = (int64_t)(instruction->target - (sweep->gap.start + offset));
	bool in_reach = distance == (int32_t)distance;
	struct kp_insn insn = {
		.offset = (uint32_t)offset,
		.distance = in_reach ? (int32_t)distance : 0,
		.marks = (uint16_t)((instruction->stack > 0 ? KP_GROWS_STACK : 0) |
				    (instruction->stack < 0 ? KP_SHRINKS_STACK : 0) |
				    (known_code ? KP_KNOWN_CODE : 0)),
		.size = instruction->size & 0xfU,
		.flow = instruction->flow & 0xfU,
		.operand = (in_reach ? instruction->operand : KP_OPERAND_NONE) & 7,
	};
	struct kp_table_use use = { instruction->table, (uint32_t)sweep->insns.count };
	return (!use.table.width || kp_vec_push(&sweep->tables, use)) &&
	       kp_vec_push(&sweep->insns, insn);
}

static void build_index(struct kp_sweep *sweep)
{
	size_t block = 0;
	for (uint32_t i = 0; i < sweep->insns.count; i++) {
		while (block <= sweep->insns.items[i].offset >> KP_INDEX_SHIFT)
			sweep->index[block++] = i;
	}
	while (block <= (sweep->gap.end - sweep->gap.start) >> KP_INDEX_SHIFT)
		sweep->index[block++] = (uint32_t)sweep->insns.count;
}

static void report_progress(struct kp_finder *finder, uint64_t bytes)
{
	finder->decoded += bytes;
	if (finder->progress)
		finder->progress(finder->context, finder->decoded);
}

static bool sweep_once(struct kp_sweep *sweep)
{
	struct kp_finder *finder = sweep->finder;
	struct kp_range gap = sweep->gap;
	const uint8_t *bytes = kp_image_bytes(finder->image, gap).at;
	sweep->insns.count = sweep->tables.count = 0;
	kp_disassembler_restart(finder->disassembler);

	bool known_code = false;
	uint64_t reported = 0;
	struct kp_instruction instruction;
	for (uint64_t offset = 0;
	     kp_disassemble(finder->disassembler, gap.start + offset, gap.end, &instruction);
	     offset += instruction.size) {
		truncate_at_anchor(sweep, offset, bytes[offset], &instruction);
		known_code |= is_anchor(sweep, offset);
		/* Data often decodes as a short jump, but hardly ever as a call into the gap. */
		if (instruction.operand == KP_OPERAND_CODE &&
		    (known_code || instruction.flow == KP_FLOW_CALL))
			set_anchor(sweep, instruction.target);
		if (!add_insn(sweep, offset, &instruction, known_code))
			return false;
		known_code &= kp_flow_continues(instruction.flow);
		if (offset - reported >= PROGRESS_BYTES) {
			report_progress(finder, offset - reported);
			reported = offset;
		}
	}
	report_progress(finder, gap.end - gap.start - reported);
	build_index(sweep);
	return true;
}

/* Anchors the targets that the first sweep decoded across: the targets of backward calls, of calls
 * from outside the gap, and of jumps in code reached from an anchor. False if none. */
static bool anchor_missed_targets(const struct kp_sweep *sweep)
{
	bool missed = false;
	bool known_code = false;
	KP_EACH(insn, &sweep->insns) {
		uint64_t target = kp_insn_target(sweep, insn);
		known_code |= is_anchor(sweep, insn->offset);
		if (known_code && kp_insn_jumps(insn) && kp_range_has(sweep->gap, target) &&
		    !kp_sweep_at(sweep, target)) {
			set_anchor(sweep, target);
			missed = true;
		}
		known_code &= kp_flow_continues(insn->flow);
	}
	KP_EACH(xref, &sweep->xrefs) {
		if (xref->kind != KP_XREF_CALL || kp_sweep_at(sweep, xref->target) ||
		    !kp_xref_is_real(sweep->finder->disassembler, xref) ||
		    kp_rate_entry(sweep->finder->disassembler, xref->target) == KP_ENTRY_NO)
			continue;
		set_anchor(sweep, xref->target);
		missed = true;
	}
	return missed;
}

bool kp_sweep_decode(struct kp_sweep *sweep)
{
	struct kp_finder *finder = sweep->finder;
	uint64_t size = sweep->gap.end - sweep->gap.start;
	sweep->anchors = calloc(size / 8 + 1, 1);
	sweep->index = calloc((size >> KP_INDEX_SHIFT) + 1, sizeof *sweep->index);
	if (!sweep->anchors || !sweep->index ||
	    !kp_xref_index_find(finder->xrefs, sweep->gap, &sweep->xrefs))
		return false;

	kp_functions unsized = kp_functions_starting_in(finder->unsized, sweep->gap);
	KP_EACH(function, &unsized)
		set_anchor(sweep, function->start);
	bool ok = sweep_once(sweep) && (!anchor_missed_targets(sweep) || sweep_once(sweep));
	free(KP_TAKE(sweep->anchors));
	return ok;
}
