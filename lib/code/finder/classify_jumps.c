/* classify_jumps.c - stage 5: tell jumps within a function from jumps that leave it.
 *
 * A function is contiguous, so no function can start at an address that an inner jump crosses.
 */
#include "base/macros.h"
#include "code/finder/stages.h"

struct pass {
	struct kp_sweep *sweep;
	uint32_t first, end; /* the instructions between two certain entries */
	KP_VEC(struct kp_edge) inner_jumps;
};

/* Neither a prologue nor a pointer proves an entry. A shrink-wrapped prologue is in the middle of a
 * function, but is a jump target. A pointer may be to a label, but a label is in a frame. */
static bool is_certain_start(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	bool unreached = (insn->marks & KP_AFTER_BARRIER) && !(insn->marks & KP_JUMP_TARGET);
	if (!(insn->marks & KP_ADDRESS_TAKEN))
		return unreached && kp_sweep_rate(sweep, insn) == KP_ENTRY_LIKELY;
	/* A destructor that can never be called compiles to a single trap. */
	if (unreached && insn->flow == KP_FLOW_TRAP)
		return true;
	bool aligned = (insn->marks & KP_AFTER_BARRIER) &&
		       kp_insn_address(sweep, insn) % KP_FUNCTION_ALIGNMENT == 0;
	if (aligned || kp_sweep_is_padded(sweep, insn))
		return kp_sweep_rate(sweep, insn) >= KP_ENTRY_POSSIBLE;
	return (insn->marks & (KP_AFTER_BARRIER | KP_AFTER_CALL)) &&
	       kp_sweep_rate(sweep, insn) == KP_ENTRY_LIKELY;
}

static bool is_aligned(const struct kp_sweep *sweep, size_t insn)
{
	uint64_t address = insn < sweep->insns.count
				   ? kp_insn_address(sweep, &sweep->insns.items[insn])
				   : sweep->gap.end;
	return address % KP_FUNCTION_ALIGNMENT == 0;
}

/* With variable-length instructions, two aligned neighbours show that the compiler aligns functions
 * here. An unaligned address between them is then not an entry. */
static bool is_misaligned(const struct pass *pass, const struct kp_insn *insn)
{
	const struct kp_sweep *sweep = pass->sweep;
	return kp_disassembler_alignment(sweep->finder->disassembler) == 1 &&
	       is_aligned(sweep, pass->first) && is_aligned(sweep, pass->end) &&
	       !is_aligned(sweep, (size_t)(insn - sweep->insns.items));
}

/* True if both instructions are in an FDE that starts at a symbol with no size. */
static bool share_fde(const struct kp_sweep *sweep, const struct kp_insn *a,
		      const struct kp_insn *b)
{
	const struct kp_function *symbol =
		kp_vec_floor(sweep->finder->unsized, start, kp_insn_address(sweep, KP_MIN(a, b)));
	return symbol && kp_insn_address(sweep, KP_MAX(a, b)) < symbol->end;
}

/* A tail call is made with no stack frame, to an address at which a function could start. */
static bool may_be_tail_call(const struct pass *pass, const struct kp_insn *from,
			     struct kp_insn *to)
{
	bool after_padded_call = (to->marks & KP_AFTER_CALL) && (to[-1].marks & KP_IS_PADDING);
	if ((from->marks & KP_IN_FRAME) || (to->marks & KP_LABELLED_INSIDE) ||
	    !((to->marks & KP_AFTER_BARRIER) || after_padded_call))
		return false;
	if (from->flow != KP_FLOW_JUMP &&
	    (!(to->marks & KP_ADDRESS_TAKEN) || (to->marks & KP_CASE_TARGET)))
		return false;
	if (!(to->marks & KP_ADDRESS_TAKEN) &&
	    (to->flow == KP_FLOW_RETURN || is_misaligned(pass, to)))
		return false;
	return !share_fde(pass->sweep, from, to) && kp_sweep_rate(pass->sweep, to) != KP_ENTRY_NO;
}

static bool classify_jump(struct pass *pass, uint32_t from, uint32_t to, bool is_case)
{
	struct kp_sweep *sweep = pass->sweep;
	struct kp_insn *source = &sweep->insns.items[from];
	struct kp_insn *target = &sweep->insns.items[to];
	if (target->marks & KP_IS_ENTRY)
		return true;
	if (to < pass->first || to >= pass->end ||
	    (!is_case && may_be_tail_call(pass, source, target))) {
		bool tail =
			source->flow == KP_FLOW_JUMP && !is_case && !(source->marks & KP_IN_FRAME);
		struct kp_xref jump = { kp_insn_address(sweep, target),
					kp_insn_address(sweep, source),
					tail ? KP_XREF_JUMP : KP_XREF_BRANCH };
		return kp_vec_push(&sweep->far_jumps, jump);
	}
	if (to > from)
		target->marks |= source->marks & KP_IN_FRAME;
	return kp_vec_push(&pass->inner_jumps,
			   (struct kp_edge){ KP_MIN(from, to), KP_MAX(from, to) });
}

/* KP_IN_FRAME propagates only along forward jumps. Code that no jump reaches, such as a landing
 * pad, is taken to be in a frame if it cannot be an entry. */
static bool starts_in_frame(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	if (insn->marks & KP_IS_ENTRY)
		return false;
	return (insn->marks & KP_IN_FRAME) || (!(insn->marks & (KP_JUMP_TARGET | KP_CASE_TARGET)) &&
					       kp_sweep_rate(sweep, insn) == KP_ENTRY_NO);
}

static int by_source(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_edge *)a)->from, ((const struct kp_edge *)b)->from);
}

static void mark_jumped_over(struct pass *pass)
{
	kp_vec_sort(&pass->inner_jumps, by_source);
	uint32_t done = 0;
	KP_EACH(jump, &pass->inner_jumps) {
		for (done = KP_MAX(done, jump->from); done < jump->to;)
			pass->sweep->insns.items[++done].marks |= KP_JUMPED_OVER;
	}
	pass->inner_jumps.count = 0;
}

static bool classify_region(struct pass *pass, size_t *next_case)
{
	struct kp_sweep *sweep = pass->sweep;
	bool in_frame = false;
	for (uint32_t i = pass->first; i < pass->end; i++) {
		struct kp_insn *insn = &sweep->insns.items[i];
		if ((insn->marks & (KP_AFTER_BARRIER | KP_IS_ENTRY)) && !(insn->marks & KP_IS_DATA))
			in_frame = starts_in_frame(sweep, insn);
		if (insn->marks & (KP_GROWS_STACK | KP_SHRINKS_STACK))
			in_frame = insn->marks & KP_GROWS_STACK;
		in_frame |= insn->flow == KP_FLOW_CALL;
		insn->marks =
			(uint16_t)((insn->marks & ~KP_IN_FRAME) | (in_frame ? KP_IN_FRAME : 0));

		const struct kp_insn *target =
			kp_insn_jumps(insn) ? kp_sweep_at(sweep, kp_insn_target(sweep, insn))
					    : NULL;
		if (target &&
		    !classify_jump(pass, i, (uint32_t)(target - sweep->insns.items), false))
			return false;
		for (; *next_case < sweep->cases.count && sweep->cases.items[*next_case].from == i;
		     ++*next_case) {
			if (!classify_jump(pass, i, sweep->cases.items[*next_case].to, true))
				return false;
		}
	}
	mark_jumped_over(pass);
	return true;
}

bool kp_sweep_classify_jumps(struct kp_sweep *sweep)
{
	KP_EACH(insn, &sweep->insns) {
		if (!(insn->marks &
		      (KP_CASE_TARGET | KP_IS_DATA | KP_IS_ENTRY | KP_LABELLED_INSIDE)) &&
		    is_certain_start(sweep, insn))
			insn->marks |= KP_IS_ENTRY;
	}
	struct pass pass = { .sweep = sweep };
	size_t next_case = 0;
	bool ok = true;
	for (; ok && pass.first < sweep->insns.count; pass.first = pass.end) {
		do
			pass.end++;
		while (pass.end < sweep->insns.count &&
		       !(sweep->insns.items[pass.end].marks & KP_IS_ENTRY));
		ok = classify_region(&pass, &next_case);
	}
	kp_vec_deinit(&pass.inner_jumps);

	KP_EACH(xref, &sweep->xrefs) {
		if (kp_xref_jumps(xref) && !kp_range_has(sweep->gap, xref->source) &&
		    kp_sweep_at(sweep, xref->target))
			ok = ok && kp_vec_push(&sweep->far_jumps, *xref);
	}
	kp_xrefs_sort(&sweep->far_jumps);
	return ok;
}
