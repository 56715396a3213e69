/* Notes what is data or padding, what is called or pointed to, and where control cannot pass. */
#include "base/containers/idmap.h"
#include "code/finder/linear_sweep.h"
#include "code/finder/noreturn.h"
#include "code/finder/xrefs.h"

static void mark(const struct kp_sweep *tract, uint64_t address, enum kp_mark marks)
{
	struct kp_insn *step = kp_sweep_at(tract, address);
	if (step)
		step->marks |= (uint16_t)marks;
}

/* In data, a random instruction looks like code for a while. So only better evidence ends it. */
static bool ends_data(const struct kp_sweep *tract, const struct kp_insn *step)
{
	if (step->flow == KP_FLOW_INVALID || kp_flow_is_padding(step->flow))
		return false;
	if (step->marks & (KP_TRUSTED | KP_ENTRY))
		return true;
	return kp_sweep_is_set_apart(tract, step);
}

/* Data starts where the run of instructions that leads to an invalid one does. */
static void mark_data(const struct kp_sweep *tract)
{
	struct kp_insn *run = tract->steps.items;
	bool in_data = false;
	KP_EACH(step, &tract->steps) {
		if (in_data && ends_data(tract, step))
			in_data = false;
		if (!in_data && step->flow == KP_FLOW_INVALID) {
			while (run < step && kp_flow_is_padding(run->flow))
				run++;
			for (; run < step; run++)
				run->marks |= KP_DATA;
			in_data = true;
		}
		if (in_data)
			step->marks |= KP_DATA;
		if (in_data || (step->marks & (KP_TRUSTED | KP_ENTRY)) ||
		    !kp_flow_continues(step->flow))
			run = step + 1;
	}
}

static void mark_from_outside(const struct kp_sweep *tract)
{
	const struct kp_finder *finder = tract->finder;
	kp_functions unsized = kp_functions_starting_in(finder->unsized, tract->gap);
	KP_EACH(function, &unsized)
		mark(tract, function->start, KP_ENTRY);

	KP_EACH(reference, &tract->references) {
		struct kp_insn *step = kp_sweep_at(tract, reference->target);
		enum kp_mark marks = reference->kind == KP_XREF_CALL ? KP_ENTRY : KP_POINTED_TO;
		if (step && !(step->marks & (marks | KP_ENTRY)) &&
		    !kp_range_has(tract->gap, reference->source) &&
		    reference->kind != KP_XREF_JUMP && reference->kind != KP_XREF_BRANCH &&
		    kp_xref_is_real(finder->image, finder->disassembler, reference))
			step->marks |= (uint16_t)marks;
	}
}

static void mark_from_inside(const struct kp_sweep *tract)
{
	KP_EACH(step, &tract->steps) {
		uint64_t target = kp_insn_target(tract, step);
		if (step->marks & KP_DATA)
			continue;
		/* A call to the next instruction only finds out where it is. */
		if (step->flow == KP_FLOW_CALL && step->operand == KP_OPERAND_CODE &&
		    step->distance != step->size)
			mark(tract, target, KP_ENTRY);
		else if (kp_insn_jumps(step))
			mark(tract, target, KP_JUMPED_TO);
		else if (step->operand == KP_OPERAND_ADDRESS)
			mark(tract, target, KP_POINTED_TO);
	}
}

static bool is_blank(const struct kp_insn *step)
{
	return kp_flow_is_padding(step->flow) && !(step->marks & (KP_ENTRY | KP_JUMPED_TO));
}

static const char *callee_name(const struct kp_sweep *tract, const struct kp_insn *call)
{
	uint64_t target = kp_insn_target(tract, call);
	if (call->operand == KP_OPERAND_MEMORY) {
		const struct kp_got_entry *slot = kp_image_got_entry(tract->finder->image, target);
		return slot ? slot->name : NULL;
	}
	const struct kp_function *function = kp_vec_floor(tract->finder->known, start, target);
	return function && function->start == target ? function->name : NULL;
}

/* A function never returns if its name says so, or if some call to it is the last instruction
 * before another function. */
static bool find_dead_ends(const struct kp_sweep *tract, struct kp_idmap *dead_ends)
{
	const struct kp_insn *end = tract->steps.items + tract->steps.count;
	KP_EACH(call, &tract->steps) {
		if (call->flow != KP_FLOW_CALL || call->operand == KP_OPERAND_NONE ||
		    (call->marks & KP_DATA))
			continue;
		uint64_t target = kp_insn_target(tract, call);
		bool *never_returns = kp_idmap_find(dead_ends, target);
		if (!never_returns) {
			never_returns = kp_idmap_insert(dead_ends, target);
			if (!never_returns)
				return false;
			*never_returns = kp_never_returns(callee_name(tract, call));
		}
		const struct kp_insn *next = call + 1;
		while (next < end && is_blank(next))
			next++;
		*never_returns |= next == end || (next->marks & KP_ENTRY);
	}
	return true;
}

static enum kp_mark mark_after(const struct kp_sweep *tract, const struct kp_insn *step,
			       const struct kp_idmap *dead_ends)
{
	if (!kp_flow_continues(step->flow) || (step->marks & KP_DATA))
		return KP_AFTER_END;
	if (step->flow != KP_FLOW_CALL)
		return 0;
	const bool *never_returns = kp_idmap_find(dead_ends, kp_insn_target(tract, step));
	return step->operand != KP_OPERAND_NONE && never_returns && *never_returns ? KP_AFTER_END
										   : KP_AFTER_CALL;
}

bool kp_sweep_mark_targets(struct kp_sweep *tract)
{
	mark_from_outside(tract);
	mark_data(tract);
	mark_from_inside(tract);

	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *dead_ends = kp_idmap_create(sizeof(bool));
	if (!dead_ends || !find_dead_ends(tract, dead_ends))
		return false;
	enum kp_mark after = KP_AFTER_END;
	KP_EACH(step, &tract->steps) {
		if (is_blank(step)) {
			step->marks |= KP_PADDING;
			after = step->flow == KP_FLOW_FILLER ? KP_AFTER_END : after;
		} else {
			step->marks |= (uint16_t)after;
			after = mark_after(tract, step, dead_ends);
		}
	}
	return true;
}
