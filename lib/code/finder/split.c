/* Splits a tract into pieces.
 *
 * A group is the code between two places that neither control nor any inside jump passes. Each
 * group either starts a piece, or belongs to the one before it, as a landing pad does.
 */
#include "code/finder/linear_sweep.h"
#include "code/finder/xrefs.h"

struct cutter {
	const struct kp_sweep *tract;
	kp_found_functions *pieces;
	size_t first_piece; /* those before it are of other gaps */
	bool closed;        /* nothing may be added to the last piece */
};

static struct kp_range range_of(const struct kp_sweep *tract, const struct kp_insn *first,
				const struct kp_insn *end)
{
	while (end > first + 1 && (end[-1].marks & KP_PADDING))
		end--;
	return (struct kp_range){ kp_insn_address(tract, first),
				  kp_insn_address(tract, end - 1) + end[-1].size };
}

static const struct kp_xref *first_far_jump(const struct kp_sweep *tract, struct kp_range range)
{
	const struct kp_finder *finder = tract->finder;
	kp_xrefs jumps = kp_xrefs_into(&tract->far_jumps, range);
	KP_EACH(jump, &jumps) {
		if (kp_range_has(tract->gap, jump->source)
			    ? !kp_range_has(range, jump->source)
			    : kp_xref_is_real(finder->image, finder->disassembler, jump))
			return jump;
	}
	return NULL;
}

/* The call before it may be to a function that never returns, though nothing has shown that. */
static bool starts_group_after_call(const struct kp_sweep *tract, struct kp_insn *step)
{
	uint64_t address = kp_insn_address(tract, step);
	/* In a kernel, a call for tracing comes before the prologue. */
	if (tract->finder->image->privileged && step[-1].flow == KP_FLOW_CALL &&
	    (address % KP_FUNCTION_ALIGNMENT || (step[-1].marks & KP_ENTRY)))
		return false;
	if (first_far_jump(tract, (struct kp_range){ address, address + 1 }))
		return true;
	bool padded = (step[-1].marks & KP_PADDING) && address % KP_FUNCTION_ALIGNMENT == 0;
	if (padded || (step->marks & KP_POINTED_TO))
		return kp_sweep_judge_entry(tract, step) >= KP_VERDICT_POSSIBLE;
	return !(step->marks & KP_POPS) && kp_sweep_judge_entry(tract, step) == KP_VERDICT_LIKELY;
}

static bool starts_group(const struct kp_sweep *tract, struct kp_insn *step)
{
	if (step->marks & (KP_ENTRY | KP_SPANNED | KP_PADDING))
		return step->marks & KP_ENTRY;
	if (step->marks & KP_DATA)
		return !(step[-1].marks & KP_DATA);
	return (step->marks & KP_AFTER_END) ||
	       ((step->marks & KP_AFTER_CALL) && starts_group_after_call(tract, step));
}

static struct kp_found_function *open_piece(const struct cutter *cutter)
{
	return cutter->pieces->count > cutter->first_piece && !cutter->closed
		       ? kp_vec_last(cutter->pieces)
		       : NULL;
}

static bool add_piece(struct cutter *cutter, struct kp_range range, struct kp_found_function piece)
{
	piece.function.start = range.start;
	piece.function.end = range.end;
	cutter->closed = false;
	return kp_vec_push(cutter->pieces, piece);
}

/* Assembly and generated code need not keep the convention, but are still laid out as functions.
 * No compiler aligns a landing pad. */
static bool has_own_convention(const struct kp_sweep *tract, const struct kp_insn *first)
{
	return kp_sweep_is_set_apart(tract, first) && !(first->marks & KP_CASE);
}

/* A kernel has code that only a patch, an exception or the return from a trap leads to. */
static bool is_reached_unseen(const struct kp_sweep *tract, const struct kp_insn *first,
			      enum kp_entry_verdict verdict)
{
	if (!tract->finder->image->privileged || verdict == KP_VERDICT_LIKELY ||
	    first == tract->steps.items)
		return false;
	bool unaligned = kp_disassembler_alignment(tract->finder->disassembler) == 1 &&
			 kp_insn_address(tract, first) % KP_FUNCTION_ALIGNMENT;
	return unaligned || first[-1].flow == KP_FLOW_TRAP;
}

/* Where hardly a function lacks a name, it takes more to believe that code after one is another. */
static bool is_rest_of_name(const struct kp_sweep *tract, struct kp_insn *first, uint64_t distance)
{
	if (!tract->finder->image->well_named || distance >= KP_FUNCTION_ALIGNMENT ||
	    (first->marks & KP_DATA))
		return false;
	return !distance || kp_insn_address(tract, first) % KP_FUNCTION_ALIGNMENT ||
	       kp_sweep_judge_entry(tract, first) != KP_VERDICT_LIKELY;
}

static bool add_unnamed(struct cutter *cutter, struct kp_insn *first, struct kp_insn *end)
{
	const struct kp_sweep *tract = cutter->tract;
	struct kp_range range = range_of(tract, first, end);
	struct kp_found_function piece = { .function.bounded_by = KP_BOUNDS_DISASM };
	struct kp_found_function *last = open_piece(cutter);
	if (last && last->function.name &&
	    is_rest_of_name(tract, first, range.start - last->function.end)) {
		last->function.end = range.end;
		return true;
	}
	if (first->marks & KP_ENTRY)
		return add_piece(cutter, range, piece);

	bool is_data = first->marks & KP_DATA;
	const struct kp_xref *jump = is_data ? NULL : first_far_jump(tract, range);
	enum kp_entry_verdict verdict =
		is_data ? KP_VERDICT_NO : kp_sweep_judge_entry(tract, first);
	if (!(first->marks & KP_POINTED_TO) && is_reached_unseen(tract, first, verdict))
		verdict = KP_VERDICT_NO;
	if (jump && !(first->marks & KP_POINTED_TO && verdict != KP_VERDICT_NO)) {
		piece.entered_from = jump->source;
		piece.cold = verdict <= KP_VERDICT_DOUBTFUL || jump->kind == KP_XREF_BRANCH ||
			     jump->target != range.start;
	} else if (verdict == KP_VERDICT_NO && (is_data || !has_own_convention(tract, first))) {
		if (last && (!is_data || last->function.bounded_by == KP_BOUNDS_GAP)) {
			last->function.end = range.end;
			return true;
		}
		if (is_data || !(first->marks & (KP_POINTED_TO | KP_JUMPED_TO)))
			piece.function.bounded_by = KP_BOUNDS_GAP;
	}
	return add_piece(cutter, range, piece);
}

static struct kp_insn *skip_padding(struct kp_insn *step, const struct kp_insn *end)
{
	while (step < end && (step->marks & KP_PADDING))
		step++;
	return step;
}

/* A function whose whole body is unreachable leaves a symbol of no size at the next function. If
 * that one is static, it shows by having an unwind record and being referred to directly. */
static bool may_be_empty(const struct kp_sweep *tract, const struct kp_function *symbol)
{
	const struct kp_finder *finder = tract->finder;
	if (!finder->image->interposable || symbol->named_by != KP_NAME_DYNSYM ||
	    symbol->end == symbol->start)
		return false;
	kp_xrefs into = kp_xrefs_into(&tract->references,
				      (struct kp_range){ symbol->start, symbol->start + 1 });
	KP_EACH(reference, &into) {
		bool from_outside =
			reference->source < symbol->start || reference->source >= symbol->end;
		if (from_outside && kp_xref_is_real(finder->image, finder->disassembler, reference))
			return true;
	}
	return false;
}

/* A kernel patches jumps in at run time, so flow alone would leave parts of its functions out. */
static bool add_named(struct cutter *cutter, const struct kp_function *symbol,
		      struct kp_insn *first, struct kp_insn *end)
{
	const struct kp_sweep *tract = cutter->tract;
	if (may_be_empty(tract, symbol))
		return add_unnamed(cutter, first, end);
	bool strict = !tract->finder->image->privileged;
	struct kp_insn *named_end = strict ? kp_sweep_unsized_end(tract, symbol, end) : end;
	struct kp_found_function found = { .function = *symbol };
	found.function.bounded_by = KP_BOUNDS_DISASM;
	if (!add_piece(cutter, range_of(tract, first, named_end), found))
		return false;
	cutter->closed = strict;
	struct kp_insn *rest = skip_padding(named_end, end);
	if (rest == end)
		return true;
	rest->marks |= KP_JUMPED_TO;
	return add_unnamed(cutter, rest, end);
}

bool kp_sweep_split(struct kp_sweep *tract, kp_found_functions *pieces)
{
	struct cutter cutter = { .tract = tract, .pieces = pieces, .first_piece = pieces->count };
	struct kp_insn *last = tract->steps.items + tract->steps.count;
	bool ok = true;
	for (struct kp_insn *first = skip_padding(tract->steps.items, last), *end;
	     ok && first < last; first = end) {
		for (end = first + 1; end < last && !starts_group(tract, end);)
			end++;
		uint64_t address = kp_insn_address(tract, first);
		const struct kp_function *symbol =
			first->marks & KP_ENTRY
				? kp_vec_floor(tract->finder->unsized, start, address)
				: NULL;
		if (symbol && symbol->start == address && symbol->name && !(first->marks & KP_DATA))
			ok = add_named(&cutter, symbol, first, end);
		else
			ok = add_unnamed(&cutter, first, end);
	}
	return ok;
}
