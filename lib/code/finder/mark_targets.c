/* mark_targets.c - stage 2: mark data, padding, branch targets, and where nothing falls through. */
#include "code/finder/noreturn.h"
#include "code/finder/stages.h"

static void mark(const struct kp_sweep *sweep, uint64_t address, enum kp_insn_mark marks)
{
	struct kp_insn *insn = kp_sweep_at(sweep, address);
	if (insn)
		insn->marks |= (uint16_t)marks;
}

/* Data often decodes as a few valid instructions, so one of them is not enough to end the data. */
static bool ends_data(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	if (insn->flow == KP_FLOW_INVALID || kp_flow_is_padding(insn->flow))
		return false;
	if (insn->marks & (KP_KNOWN_CODE | KP_IS_ENTRY))
		return true;
	return kp_sweep_is_padded(sweep, insn);
}

/* An invalid instruction shows data, which starts with the straight-line code that leads to it. */
static void mark_data(const struct kp_sweep *sweep)
{
	struct kp_insn *run = sweep->insns.items;
	bool in_data = false;
	bool follows_entry = false;
	KP_EACH(insn, &sweep->insns) {
		follows_entry = (follows_entry || (insn->marks & KP_IS_ENTRY)) &&
				kp_flow_continues(insn->flow) && insn->flow != KP_FLOW_CALL;
		if (in_data && ends_data(sweep, insn))
			in_data = false;
		if (!in_data && insn->flow == KP_FLOW_INVALID) {
			while (run < insn && kp_flow_is_padding(run->flow))
				run++;
			for (; run < insn; run++)
				run->marks |= KP_IS_DATA;
			in_data = true;
		}
		if (in_data)
			insn->marks |= KP_IS_DATA;
		if (in_data || follows_entry || (insn->marks & (KP_KNOWN_CODE | KP_IS_ENTRY)) ||
		    !kp_flow_continues(insn->flow))
			run = insn + 1;
	}
}

static void mark_from_outside(const struct kp_sweep *sweep)
{
	const struct kp_finder *finder = sweep->finder;
	kp_functions unsized = kp_functions_starting_in(finder->unsized, sweep->gap);
	KP_EACH(function, &unsized) {
		/* A label is left to labels.c, unless an FDE starts there. */
		if (function->bounded_by != KP_BOUNDS_LABEL || function->end > function->start)
			mark(sweep, function->start, KP_IS_ENTRY);
	}

	KP_EACH(xref, &sweep->xrefs) {
		struct kp_insn *insn = kp_sweep_at(sweep, xref->target);
		enum kp_insn_mark marks =
			xref->kind == KP_XREF_CALL ? KP_IS_ENTRY : KP_ADDRESS_TAKEN;
		if (insn && !(insn->marks & (marks | KP_IS_ENTRY)) &&
		    !kp_range_has(sweep->gap, xref->source) && !kp_xref_jumps(xref) &&
		    kp_xref_is_real(finder->disassembler, xref))
			insn->marks |= (uint16_t)marks;
	}
}

static void mark_from_inside(const struct kp_sweep *sweep)
{
	KP_EACH(insn, &sweep->insns) {
		uint64_t target = kp_insn_target(sweep, insn);
		if (insn->marks & KP_IS_DATA)
			continue;
		/* A call to the next instruction only reads the program counter. */
		if (insn->flow == KP_FLOW_CALL && insn->operand == KP_OPERAND_CODE &&
		    insn->distance != insn->size)
			mark(sweep, target, KP_IS_ENTRY);
		else if (kp_insn_jumps(insn))
			mark(sweep, target, KP_JUMP_TARGET);
		else if (insn->operand == KP_OPERAND_ADDRESS)
			mark(sweep, target, KP_ADDRESS_TAKEN);
	}
}

static bool is_unused_padding(const struct kp_insn *insn)
{
	return kp_flow_is_padding(insn->flow) && !(insn->marks & (KP_IS_ENTRY | KP_JUMP_TARGET));
}

static const char *callee_name(const struct kp_sweep *sweep, const struct kp_insn *call)
{
	uint64_t target = kp_insn_target(sweep, call);
	if (call->operand == KP_OPERAND_MEMORY) {
		const struct kp_got_entry *got = kp_image_got_entry(sweep->finder->image, target);
		return got ? got->name : NULL;
	}
	const struct kp_function *function = kp_vec_floor(sweep->finder->known, start, target);
	return function && function->start == target ? function->name : NULL;
}

/* On arm64, compilers align a function only if that takes little padding. Most jump targets are
 * inside a function, so they need a better rating. */
static bool could_be_entry(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	bool is_aligned = kp_insn_address(sweep, insn) % KP_FUNCTION_ALIGNMENT == 0 ||
			  kp_disassembler_alignment(sweep->finder->disassembler) > 1;
	return is_aligned && !(insn->marks & KP_SHRINKS_STACK) &&
	       kp_sweep_rate(sweep, insn) >=
		       (insn->marks & KP_JUMP_TARGET ? KP_ENTRY_LIKELY : KP_ENTRY_POSSIBLE);
}

/* A callee is noreturn if its name is well known, or if any call to it is the last instruction
 * before another function or the end of the gap. Calls from outside the gap are read only if the
 * answer could reveal a function. `callees` maps a call target to that flag. */
static bool find_noreturn(const struct kp_sweep *sweep, struct kp_idmap *callees)
{
	const struct kp_insn *end = sweep->insns.items + sweep->insns.count;
	KP_EACH(call, &sweep->insns) {
		if (call->flow != KP_FLOW_CALL || call->operand == KP_OPERAND_NONE ||
		    (call->marks & KP_IS_DATA))
			continue;
		uint64_t target = kp_insn_target(sweep, call);
		bool *never_returns = kp_idmap_find(callees, target);
		if (!never_returns) {
			never_returns = kp_idmap_insert(callees, target);
			if (!never_returns)
				return false;
			*never_returns = kp_is_noreturn_name(callee_name(sweep, call));
		}
		struct kp_insn *next = call + 1;
		while (next < end && is_unused_padding(next))
			next++;
		*never_returns = *never_returns || next == end || (next->marks & KP_IS_ENTRY) ||
				 (call->operand == KP_OPERAND_CODE && could_be_entry(sweep, next) &&
				  kp_call_ends_functions(sweep->finder, target));
	}
	return true;
}

static enum kp_insn_mark mark_after(const struct kp_sweep *sweep, const struct kp_insn *insn,
				    const struct kp_idmap *callees)
{
	if (!kp_flow_continues(insn->flow) || (insn->marks & KP_IS_DATA))
		return KP_AFTER_BARRIER;
	if (insn->flow != KP_FLOW_CALL)
		return 0;
	const bool *never_returns = kp_idmap_find(callees, kp_insn_target(sweep, insn));
	return insn->operand != KP_OPERAND_NONE && never_returns && *never_returns
		       ? KP_AFTER_BARRIER
		       : KP_AFTER_CALL;
}

bool kp_sweep_mark_targets(struct kp_sweep *sweep)
{
	mark_from_outside(sweep);
	mark_data(sweep);
	mark_from_inside(sweep);

	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *callees = kp_idmap_create(sizeof(bool));
	if (!callees || !find_noreturn(sweep, callees))
		return false;
	enum kp_insn_mark after = KP_AFTER_BARRIER;
	KP_EACH(insn, &sweep->insns) {
		if (is_unused_padding(insn)) {
			insn->marks |= KP_IS_PADDING;
			after = insn->flow == KP_FLOW_FILLER ? KP_AFTER_BARRIER : after;
		} else {
			insn->marks |= (uint16_t)after;
			after = mark_after(sweep, insn, callees);
		}
	}
	return true;
}
