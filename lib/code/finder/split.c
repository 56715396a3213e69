/* split.c - stage 6: divide a gap into functions.
 *
 * A chunk is the code between two boundaries that no fall-through and no inner jump crosses. Each
 * chunk either starts a function or, like a landing pad, belongs to the function before it.
 */
#include "code/finder/stages.h"

struct splitter {
	const struct kp_sweep *sweep;
	kp_found_functions *found;
	size_t first_found; /* earlier items of `found` belong to other gaps */
	bool closed;        /* the last function may not be extended */
};

static struct kp_range range_of(const struct kp_sweep *sweep, const struct kp_insn *first,
				const struct kp_insn *end)
{
	while (end > first + 1 && (end[-1].marks & KP_IS_PADDING))
		end--;
	return (struct kp_range){ kp_insn_address(sweep, first),
				  kp_insn_address(sweep, end - 1) + end[-1].size };
}

static const struct kp_xref *first_far_jump(const struct kp_sweep *sweep, struct kp_range range)
{
	kp_xrefs jumps = kp_xrefs_into(&sweep->far_jumps, range);
	KP_EACH(jump, &jumps) {
		if (kp_range_has(sweep->gap, jump->source)
			    ? !kp_range_has(range, jump->source)
			    : kp_xref_is_real(sweep->finder->disassembler, jump))
			return jump;
	}
	return NULL;
}

/* The preceding call may be noreturn, although stage 2 could not show that. */
static bool starts_chunk_after_call(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	uint64_t address = kp_insn_address(sweep, insn);
	/* In a kernel, the call to __fentry__ precedes the prologue. */
	if (sweep->finder->image->is_kernel && insn[-1].flow == KP_FLOW_CALL &&
	    (address % KP_FUNCTION_ALIGNMENT || (insn[-1].marks & KP_IS_ENTRY)))
		return false;
	if (first_far_jump(sweep, (struct kp_range){ address, address + 1 }))
		return true;
	bool padded = (insn[-1].marks & KP_IS_PADDING) && address % KP_FUNCTION_ALIGNMENT == 0;
	if (padded || (insn->marks & KP_ADDRESS_TAKEN))
		return kp_sweep_rate(sweep, insn) >= KP_ENTRY_POSSIBLE;
	return !(insn->marks & KP_SHRINKS_STACK) && kp_sweep_rate(sweep, insn) == KP_ENTRY_LIKELY;
}

static bool starts_chunk(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	if (insn->marks & (KP_IS_ENTRY | KP_JUMPED_OVER | KP_IS_PADDING))
		return insn->marks & KP_IS_ENTRY;
	if (insn->marks & KP_IS_DATA)
		return !(insn[-1].marks & KP_IS_DATA);
	return (insn->marks & KP_AFTER_BARRIER) ||
	       ((insn->marks & KP_AFTER_CALL) && starts_chunk_after_call(sweep, insn));
}

static struct kp_found_function *open_function(const struct splitter *splitter)
{
	return splitter->found->count > splitter->first_found && !splitter->closed
		       ? kp_vec_last(splitter->found)
		       : NULL;
}

static bool add_function(struct splitter *splitter, struct kp_range range,
			 struct kp_found_function part)
{
	part.function.start = range.start;
	part.function.end = range.end;
	splitter->closed = false;
	return kp_vec_push(splitter->found, part);
}

/* Assembly and generated code may break the calling convention, but their functions are still
 * padded and aligned. No compiler aligns a landing pad. */
static bool has_own_convention(const struct kp_sweep *sweep, const struct kp_insn *first)
{
	return kp_sweep_is_padded(sweep, first) && !(first->marks & KP_CASE_TARGET);
}

/* Some code within a kernel function has no visible predecessor: it is reached through a patched
 * jump, an exception fixup, or the return from a trap such as WARN(). */
static bool is_hidden_target(const struct kp_sweep *sweep, const struct kp_insn *first,
			     enum kp_entry_rating rating)
{
	if (!sweep->finder->image->is_kernel || rating == KP_ENTRY_LIKELY ||
	    first == sweep->insns.items)
		return false;
	bool unaligned = kp_disassembler_alignment(sweep->finder->disassembler) == 1 &&
			 kp_insn_address(sweep, first) % KP_FUNCTION_ALIGNMENT;
	return unaligned || first[-1].flow == KP_FLOW_TRAP;
}

/* If nearly every function has a symbol, code right after a named function is probably part of it.
 * Only a likely entry, padded and aligned, starts another function. */
static bool continues_named(const struct kp_sweep *sweep, struct kp_insn *first, uint64_t distance)
{
	if (!sweep->finder->image->has_most_symbols || distance >= KP_FUNCTION_ALIGNMENT ||
	    (first->marks & KP_IS_DATA))
		return false;
	return !distance || kp_insn_address(sweep, first) % KP_FUNCTION_ALIGNMENT ||
	       kp_sweep_rate(sweep, first) != KP_ENTRY_LIKELY;
}

static bool add_unnamed(struct splitter *splitter, struct kp_insn *first, struct kp_insn *end)
{
	const struct kp_sweep *sweep = splitter->sweep;
	struct kp_range range = range_of(sweep, first, end);
	struct kp_found_function part = { .function.bounded_by = KP_BOUNDS_DISASM };
	struct kp_found_function *last = open_function(splitter);
	if (last && last->function.name &&
	    continues_named(sweep, first, range.start - last->function.end)) {
		last->function.end = range.end;
		return true;
	}
	if (first->marks & KP_IS_ENTRY)
		return add_function(splitter, range, part);

	bool is_data = first->marks & KP_IS_DATA;
	const struct kp_xref *jump = is_data ? NULL : first_far_jump(sweep, range);
	enum kp_entry_rating rating = is_data ? KP_ENTRY_NO : kp_sweep_rate(sweep, first);
	if (!(first->marks & KP_ADDRESS_TAKEN) && is_hidden_target(sweep, first, rating))
		rating = KP_ENTRY_NO;
	if (jump && !(first->marks & KP_ADDRESS_TAKEN && rating != KP_ENTRY_NO)) {
		/* Only other functions jump here: a cold part, or the target of a tail call. */
		part.entered_from = jump->source;
		part.cold = rating <= KP_ENTRY_DOUBTFUL || jump->kind == KP_XREF_BRANCH ||
			    jump->target != range.start;
	} else if (rating == KP_ENTRY_NO && (is_data || !has_own_convention(sweep, first))) {
		/* Not an entry: extend the previous function, or else report a gap. */
		if (last && (!is_data || last->function.bounded_by == KP_BOUNDS_GAP)) {
			last->function.end = range.end;
			return true;
		}
		if (is_data || !(first->marks & (KP_ADDRESS_TAKEN | KP_JUMP_TARGET)))
			part.function.bounded_by = KP_BOUNDS_GAP;
	}
	return add_function(splitter, range, part);
}

static struct kp_insn *skip_padding(struct kp_insn *insn, const struct kp_insn *end)
{
	while (insn < end && (insn->marks & KP_IS_PADDING))
		insn++;
	return insn;
}

/* A function whose whole body is unreachable leaves a symbol of size 0 at the next function, which
 * must not take that name. A static next function has an FDE and a direct xref, whereas a library
 * reaches its exports through the PLT or GOT. */
static bool may_be_empty(const struct kp_sweep *sweep, const struct kp_function *symbol)
{
	const struct kp_finder *finder = sweep->finder;
	if (!finder->image->interposable || symbol->named_by != KP_NAME_DYNSYM ||
	    symbol->end == symbol->start)
		return false;
	kp_xrefs into =
		kp_xrefs_into(&sweep->xrefs, (struct kp_range){ symbol->start, symbol->start + 1 });
	KP_EACH(xref, &into) {
		bool from_outside = xref->source < symbol->start || xref->source >= symbol->end;
		if (from_outside && kp_xref_is_real(finder->disassembler, xref))
			return true;
	}
	return false;
}

/* A name covers only the code that is reachable from its symbol, except in a kernel: jumps are
 * patched in at run time there, so reachability would omit parts of a function. */
static bool add_named(struct splitter *splitter, const struct kp_function *symbol,
		      struct kp_insn *first, struct kp_insn *end)
{
	const struct kp_sweep *sweep = splitter->sweep;
	if (may_be_empty(sweep, symbol))
		return add_unnamed(splitter, first, end);
	bool strict = !sweep->finder->image->is_kernel;
	struct kp_insn *named_end = strict ? kp_sweep_unsized_end(sweep, symbol, end) : end;
	struct kp_found_function part = { .function = *symbol };
	part.function.bounded_by = KP_BOUNDS_DISASM;
	if (!add_function(splitter, range_of(sweep, first, named_end), part))
		return false;
	splitter->closed = strict;
	struct kp_insn *rest = skip_padding(named_end, end);
	if (rest == end)
		return true;
	rest->marks |= KP_JUMP_TARGET;
	return add_unnamed(splitter, rest, end);
}

bool kp_sweep_split(struct kp_sweep *sweep, kp_found_functions *found)
{
	struct splitter splitter = { .sweep = sweep, .found = found, .first_found = found->count };
	struct kp_insn *last = sweep->insns.items + sweep->insns.count;
	bool ok = true;
	for (struct kp_insn *first = skip_padding(sweep->insns.items, last), *end;
	     ok && first < last; first = end) {
		for (end = first + 1; end < last && !starts_chunk(sweep, end);)
			end++;
		uint64_t address = kp_insn_address(sweep, first);
		const struct kp_function *symbol =
			first->marks & KP_IS_ENTRY
				? kp_vec_floor(sweep->finder->unsized, start, address)
				: NULL;
		if (symbol && symbol->start == address && symbol->name &&
		    !(first->marks & KP_IS_DATA))
			ok = add_named(&splitter, symbol, first, end);
		else
			ok = add_unnamed(&splitter, first, end);
	}
	return ok;
}
