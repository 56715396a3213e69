/* Decodes a gap from end to end. Data among the code can put the decoding out of step, so the
 * addresses that control is known to reach are anchors, which no instruction may straddle. */
#include "code/finder/linear_sweep.h"

#include "base/macros.h"
#include "code/finder/xrefs.h"

enum {
	INDEX_SHIFT = 6,
	LOCK_PREFIX = 0xf0,
	PROGRESS_BYTES = 1 << 18,
};

struct sweep {
	struct kp_sweep *tract;
	uint8_t *anchors; /* a bit for each byte */
};

static void set_anchor(const struct sweep *sweep, uint64_t address)
{
	uint64_t offset = address - sweep->tract->gap.start;
	if (kp_range_has(sweep->tract->gap, address))
		sweep->anchors[offset / 8] |= (uint8_t)(1U << offset % 8);
}

static bool is_anchor(const struct sweep *sweep, uint64_t offset)
{
	return sweep->anchors[offset / 8] >> offset % 8 & 1;
}

/* Cuts an instruction short at an anchor inside it. A jump may skip a lock prefix, though. */
static void yield_to_anchor(const struct sweep *sweep, uint64_t offset, uint8_t first_byte,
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

static bool add_step(struct kp_sweep *tract, uint64_t offset,
		     const struct kp_instruction *instruction, bool trusted)
{
	int64_t distance = (int64_t)(instruction->target - (tract->gap.start + offset));
	bool in_reach = distance == (int32_t)distance;
	struct kp_insn step = {
		.offset = (uint32_t)offset,
		.distance = in_reach ? (int32_t)distance : 0,
		.marks = (uint16_t)((instruction->stack > 0 ? KP_PUSHES : 0) |
				    (instruction->stack < 0 ? KP_POPS : 0) |
				    (trusted ? KP_TRUSTED : 0)),
		.size = instruction->size & 0xfU,
		.flow = instruction->flow & 0xfU,
		.operand = (in_reach ? instruction->operand : KP_OPERAND_NONE) & 7,
	};
	struct kp_table_use use = { instruction->table, (uint32_t)tract->steps.count };
	return (!use.table.width || kp_vec_push(&tract->tables, use)) &&
	       kp_vec_push(&tract->steps, step);
}

static void build_index(struct kp_sweep *tract)
{
	size_t block = 0;
	for (uint32_t i = 0; i < tract->steps.count; i++) {
		while (block <= tract->steps.items[i].offset >> INDEX_SHIFT)
			tract->index[block++] = i;
	}
	while (block <= (tract->gap.end - tract->gap.start) >> INDEX_SHIFT)
		tract->index[block++] = (uint32_t)tract->steps.count;
}

static bool sweep_once(const struct sweep *sweep)
{
	struct kp_sweep *tract = sweep->tract;
	const struct kp_finder *finder = tract->finder;
	struct kp_range gap = tract->gap;
	const uint8_t *bytes = kp_image_bytes(finder->image, gap).at;
	tract->steps.count = tract->tables.count = 0;
	kp_disassembler_restart(finder->disassembler);

	bool trusted = false;
	uint64_t reported = 0;
	struct kp_instruction instruction;
	for (uint64_t offset = 0;
	     kp_disassemble(finder->disassembler, gap.start + offset, gap.end, &instruction);
	     offset += instruction.size) {
		yield_to_anchor(sweep, offset, bytes[offset], &instruction);
		trusted |= is_anchor(sweep, offset);
		/* Data often looks like a short jump, but hardly ever like a call to here. */
		if (instruction.operand == KP_OPERAND_CODE &&
		    (trusted || instruction.flow == KP_FLOW_CALL))
			set_anchor(sweep, instruction.target);
		if (!add_step(tract, offset, &instruction, trusted))
			return false;
		trusted &= kp_flow_continues(instruction.flow);
		if (offset - reported >= PROGRESS_BYTES) {
			finder->progress(finder->context, offset - reported);
			reported = offset;
		}
	}
	finder->progress(finder->context, gap.end - gap.start - reported);
	build_index(tract);
	return true;
}

/* Anchors the targets that the sweep stepped over, not yet knowing that they were any: those of
 * calls from elsewhere or from later on, and of jumps in what such calls lead to. False if there
 * were none. */
static bool anchor_missed_targets(const struct sweep *sweep)
{
	const struct kp_sweep *tract = sweep->tract;
	const struct kp_finder *finder = tract->finder;
	bool missed = false;
	bool trusted = false;
	KP_EACH(step, &tract->steps) {
		uint64_t target = kp_insn_target(tract, step);
		trusted |= is_anchor(sweep, step->offset);
		if (trusted && kp_insn_jumps(step) && kp_range_has(tract->gap, target) &&
		    !kp_sweep_at(tract, target)) {
			set_anchor(sweep, target);
			missed = true;
		}
		trusted &= kp_flow_continues(step->flow);
	}
	KP_EACH(reference, &tract->references) {
		if (reference->kind != KP_XREF_CALL || kp_sweep_at(tract, reference->target) ||
		    !kp_xref_is_real(finder->image, finder->disassembler, reference))
			continue;
		set_anchor(sweep, reference->target);
		missed = true;
	}
	return missed;
}

bool kp_sweep_decode(struct kp_sweep *tract)
{
	const struct kp_finder *finder = tract->finder;
	uint64_t size = tract->gap.end - tract->gap.start;
	const kp_xrefs *references = finder->references(finder->context);
	KP_AUTO_FREE uint8_t *anchors = calloc(size / 8 + 1, 1);
	tract->index = calloc((size >> INDEX_SHIFT) + 1, sizeof *tract->index);
	if (!references || !anchors || !tract->index)
		return false;
	tract->references = kp_xrefs_into(references, tract->gap);

	struct sweep sweep = { tract, anchors };
	kp_functions unsized = kp_functions_starting_in(finder->unsized, tract->gap);
	KP_EACH(function, &unsized)
		set_anchor(&sweep, function->start);
	return sweep_once(&sweep) && (!anchor_missed_targets(&sweep) || sweep_once(&sweep));
}

struct kp_insn *kp_sweep_at(const struct kp_sweep *tract, uint64_t address)
{
	if (!kp_range_has(tract->gap, address))
		return NULL;
	uint64_t offset = address - tract->gap.start;
	size_t at = tract->index[offset >> INDEX_SHIFT];
	while (at < tract->steps.count && tract->steps.items[at].offset < offset)
		at++;
	return at < tract->steps.count && tract->steps.items[at].offset == offset
		       ? &tract->steps.items[at]
		       : NULL;
}

bool kp_sweep_is_set_apart(const struct kp_sweep *tract, const struct kp_insn *step)
{
	if (kp_insn_address(tract, step) % KP_FUNCTION_ALIGNMENT || step - tract->steps.items < 2 ||
	    !kp_flow_is_padding(step[-1].flow))
		return false;
	/* Zeros, and any one byte, are as likely to be data. */
	struct kp_cursor last = kp_image_at(tract->finder->image, kp_insn_address(tract, step - 1));
	return kp_cursor_u8(&last) != 0 && (step[-1].size > 1 || step[-2].flow == step[-1].flow);
}

enum kp_entry_verdict kp_sweep_judge_entry(const struct kp_sweep *tract, struct kp_insn *step)
{
	if (!step->judged)
		step->verdict =
			kp_judge_entry(tract->finder->disassembler, kp_insn_address(tract, step)) &
			3;
	step->judged = true;
	return step->verdict;
}
